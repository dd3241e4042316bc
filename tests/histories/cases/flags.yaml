set-string changes a type:
  no_pipe: true
  install: --set v=1
  before: "@config c | type: {{ kindOf .Values.v }}"
  flags: --set-string v=1
  expect: {both: changes}
values are reused:
  no_pipe: true
  install: --set a=1,b=1
  before: "@config c | v: 'v{{ .Values.a }}{{ .Values.b }}'"
  flags: --reuse-values --set-json b=1 --wait --timeout 1m --history-max=3 --labels example.com/team=A_1,empty=
  expect: {both: nothing}
values are reset:
  no_pipe: true
  install: --set a=1
  before: "@config c | v: 'v{{ .Values.a }}'"
  flags: --reset-values=True
  expect: {both: changes}
lookup and capabilities are the cluster's:
  no_pipe: true
  setup: k create -f crd.yaml; k wait --for condition=established -f crd.yaml
  before: |
    @config c | v: '{{ (lookup "v1" "Namespace" "" "$NS").metadata.uid }}{{ .Capabilities.KubeVersion.Version }}'
    {{- if .Capabilities.APIVersions.Has "$NS.example.com/v1" }}
    @config guarded
    {{- end }}
  expect: {both: nothing}
a post-renderer adds an object:
  no_pipe: true
  setup: |
    mkdir -p plugins/add; printf '#!/bin/sh\ncat; printf -- "---\\napiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: $1}\\n"' > plugins/add/add; chmod +x plugins/add/add
  before: "@config c"
  flags: --post-renderer plugins/add/add --post-renderer-args extra
  says: + ConfigMap extra
  expect: {3: changes}
a conflict is forced:
  before: "@web - | - | replicas: 3"
  edit: k scale deployment web --replicas=5
  flags: --force-conflicts
  expect: {4: "changes kubectl:reverted"}
forcing conflicts client-side:
  install_with: 3
  before: "@config c"
  flags: --force-conflicts
  expect: {4: fails}
  error: forceConflicts enabled when serverSideApply disabled
  reason: refuses --force-conflicts
replacing server-side:
  before: "@config c"
  flags: --force-replace
  expect: {4: fails}
  error: cannot use server-side apply and force replace together
  reason: refuses --force-replace
a replace drops additions and keeps a service's address:
  install_with: 3
  before: |
    @web
    @service web | ports: [{port: 80}]
  edit: k set env deployment/web DEBUG=1
  flags: --force
  expect: {both: "changes kubectl-set:reverted"}
only Helm 4 replaces strictly:
  install_with: 3
  before: "@web typo: 1"
  flags: --force
  expect: {3: nothing, 4: fails}
  error: 'unknown field "spec.template.spec.containers[0].typo"'
  reason: 'unknown field "spec.template.spec.containers[0].typo"'
back to client-side:
  before: "@web args: [a] | - | replicas: 3"
  edit: k scale deployment web --replicas=5
  after: "@web - | - | replicas: 3"
  flags: --server-side=false
  expect: {4: "changes kubectl:reverted"}
Helm 3 takes a release of Helm 4:
  no_pipe: true
  install_with: 4
  before: "@web - | - | replicas: 3"
  edit: k scale deployment web --replicas=5
  expect: {3: "changes kubectl:reverted"}
moving to server-side changes nothing by itself:
  install_with: 3
  before: |
    @web ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}} | volumes: [{name: v, emptyDir: {}}]
    @service web | ports: [{port: 80}], type: NodePort
    @secret s | stringData: {a: b}
    @db
  flags: --server-side=true
  expect: {4: nothing}
moving to server-side removes what Helm set:
  install_with: 3
  before: |
    @web env: [{name: A}, {name: B}], livenessProbe: {httpGet: {port: 80}} | volumes: [{name: v, emptyDir: {medium: Memory}}] | replicas: 3
    @secret s | stringData: {a: x, b: x}
  edit: k set env deployment/web MINE=1
  after: |
    @web image: web, env: [{name: C}, {name: A}], livenessProbe: {exec: {command: [x]}} | volumes: [{name: v, emptyDir: {}}] | strategy: {type: Recreate}
    @secret s | stringData: {a: x}
  flags: --server-side=true
  expect: {4: "changes kubectl-set:kept"}
  estimate_misses: it keeps the Secret's dropped key, which this one apply removes
moving to server-side meets a hand edit:
  install_with: 3
  before: "@web"
  edit: k set image deployment/web web=web:hotfix
  flags: --server-side=true
  expect: {4: "fails kubectl-set:conflict"}
  error: 'conflict with "kubectl-set"'
  reason: image belongs to kubectl-set
values and the revision come from different records after a failure:
  no_pipe: true
  install: --set a=good
  before: "@config c | v: 'v{{ .Values.a }}{{ .Release.Revision }}{{ .Release.IsUpgrade }}' | labels: {a: '{{ .Values.a }}'}"
  edit: "! helm upgrade app chart --set a='not a label'"
  says: vgood3true
  expect: {both: changes}
