nothing changes:
  before:
    chart: &web |
      @web args: ['{{ .Values.tag }}'] | - | replicas: 2
      @config c | tag: '{{ .Values.tag }}', revision: '{{ .Release.Revision }}'
    spec: &one {values: {tag: one}}
  says: no changes
  expect: waits
an empty list is no drift:
  before: {chart: &role "@object rbac.authorization.k8s.io/v1 | Role | name: r | rules: []"}
  kinds: roles
  expect: waits
an empty list is no drift to correct:
  before: {chart: *role, spec: {driftDetection: {mode: enabled}}}
  kinds: roles
  expect: waits
a first install:
  after: {chart: *web, spec: *one}
  expect: upgrades
a value changes:
  before: &installed {chart: *web, spec: *one}
  after: &two {spec: {values: {tag: two}}}
  expect: upgrades
new values delete a volume:
  before:
    chart: |
      @config c
      {{ if .Values.keep }}
      @claim data | 1Gi
      {{ end }}
    spec: {values: {keep: true}}
  after: {spec: {values: {keep: false}}}
  says: destroys data
  expect: upgrades
a range finds a newer chart:
  before: *installed
  after: {chart: "@web args: [new]"}
  expect: upgrades
a pinned version ignores a newer chart:
  before: {chart: *web, spec: {chart: {spec: {version: 1.0.0}}}}
  after: {chart: "@web args: [new]"}
  expect: waits
an upgrade forces a conflict:
  before: *installed
  edit: &scale k scale deployment web --replicas=5
  after: *two
  expect: upgrades kubectl:reverted
drift alone starts no upgrade:
  before: *installed
  edit: &drift k scale deployment web --replicas=5; k delete configmap c
  after: {spec: {timeout: 4m}}
  expect: waits -:kept kubectl:kept
drift detection corrects drift:
  before: {chart: *web, spec: {driftDetection: {mode: enabled}}}
  edit: *drift
  expect: waits -:reverted kubectl:reverted
drift detection on a client-side release:
  before: {chart: *web, spec: {driftDetection: {mode: enabled}, install: {serverSideApply: false}}}
  edit: *scale
  expect: waits kubectl:reverted
drift detection ignores a path:
  before:
    chart: *web
    spec: {values: {tag: one}, driftDetection: {mode: enabled, ignore: [{paths: [/spec/replicas], target: {kind: Deploy.*}}]}}
  edit: k scale deployment web --replicas=5; k set image deployment/web web=web:hotfix
  expect: waits kubectl-set:reverted kubectl:kept
a suspended release:
  before: *installed
  after: {spec: {suspend: true, values: {tag: two}}}
  says: suspended
  expect: waits
suspended by the flux command:
  before: *installed
  edit: k patch helmrelease app --type=merge --field-manager=flux -p '{"spec":{"suspend":true}}'
  after: *two
  says: suspended
  expect: waits
another target namespace:
  before: {chart: "@config c | a: '{{ .Release.Name }} {{ .Release.Namespace }} {{ .Values.tag }} {{ .Release.Revision }}'", spec: {targetNamespace: $OTHER}}
  after: *two
  expect: upgrades
another storage namespace, and a long name:
  before:
    chart: "@config c | a: '{{ .Release.Name }} {{ .Values.tag }} {{ .Release.IsUpgrade }}'"
    spec: {storageNamespace: $OTHER, releaseName: a-release-name-that-is-just-as-long-as-helm-permits-x}
  after: *two
  expect: upgrades
a new release name uninstalls:
  before: {chart: "@claim {{ .Release.Name }} | 1Gi"}
  after: {spec: {releaseName: other}}
  says: destroys data
  expect: upgrades
values from objects in the input:
  before:
    chart: &dump "@config c | all: {{ quote (toJson .Values) }}, big: '{{ .Values.big }}'"
    with: "@config v | values.yaml: '{a: {b: 1, c: 1}, l: [1, 2]}'"
    spec: {valuesFrom: [{kind: ConfigMap, name: v}]}
  after:
    with: |
      @config v | values.yaml: '{a: {b: 2, c: 2, d: 2}, l: [3]}', big: '12345678'
      @secret s | stringData: {more: '{a: {c: 3, d: 3}}'}
    spec:
      values: {a: {d: 4}}
      valuesFrom:
        - {kind: ConfigMap, name: v}
        - {kind: Secret, name: s, valuesKey: more}
        - {kind: Secret, name: absent, optional: true}
        - {kind: ConfigMap, name: v, valuesKey: big, targetPath: big}
  expect: upgrades
target paths against inline values:
  setup: k create configmap v --from-literal=x=path --from-literal=list='{a,1}' --from-literal=quoted='"1"' --from-literal=raw='{a,b\}'
  before: {chart: *dump}
  after:
    spec:
      values: {top: inline, m: {first: inline, second: inline}, l: [{a: inline}]}
      valuesFrom:
        - {kind: ConfigMap, name: v, valuesKey: x, targetPath: m.first}
        - {kind: ConfigMap, name: v, valuesKey: x, targetPath: m.second}
        - {kind: ConfigMap, name: v, valuesKey: x, targetPath: top}
        - {kind: ConfigMap, name: v, valuesKey: x, targetPath: "l[0].a"}
        - {kind: ConfigMap, name: v, valuesKey: x, targetPath: "l[2]"}
        - {kind: ConfigMap, name: v, valuesKey: list, targetPath: 'dotted\.key'}
        - {kind: ConfigMap, name: v, valuesKey: quoted, targetPath: text}
        - {kind: ConfigMap, name: v, valuesKey: raw, targetPath: raw, literal: true}
  expect: upgrades
a missing key fails:
  before: *installed
  after: {with: "@config v", spec: {valuesFrom: [{kind: ConfigMap, name: v}]}}
  expect: fails
preserved values:
  before: {chart: *dump, spec: {values: {a: 1}}}
  after: {spec: {upgrade: {preserveValues: true, force: true}, values: {a: 2, b: 2}}}
  expect: upgrades
dropped values are reset:
  before: {chart: *dump, spec: {values: {a: 1}}}
  after: {spec: {values: null}}
  expect: upgrades
post-renderers and common metadata:
  before: *installed
  after:
    spec: &patched
      commonMetadata: {labels: {team: a, helm.toolkit.fluxcd.io/name: lost}, annotations: {note: "<a&b>"}}
      postRenderers:
        - kustomize:
            images: [{name: web, newTag: patched}]
            patches: [{target: {kind: Deployment, name: web}, patch: "- {op: replace, path: /spec/replicas, value: 7}"}]
        - kustomize:
            patches: [{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, $patch: delete}"}]
  expect: upgrades
unchanged post-renderers:
  before: {chart: *web, spec: *patched}
  edit: *scale
  expect: waits kubectl:kept
a patch without its object fails:
  before: *installed
  after: {spec: {postRenderers: [{kustomize: {patches: [{patch: "{apiVersion: v1, kind: Service, metadata: {name: x}}"}]}}]}}
  expect: fails
hooks get the labels too:
  before: {chart: &hooked "@config c | a: '{{ .Values.tag }}'\n@config h | - | annotations: {helm.sh/hook: pre-upgrade}"}
  after: *two
  says: &no_hook_differs 2 to change, 1 unchanged.
  expect: upgrades
unless the strategy leaves them out:
  before: {chart: *hooked, spec: {postRenderStrategy: nohooks}}
  after: *two
  says: *no_hook_differs
  expect: upgrades
a pending release is unlocked:
  before: *installed
  edit: |
    record=$(k get secret sh.helm.release.v1.app.v1 -o jsonpath={.data.release} | base64 -d | base64 -d | gunzip |
      sed 's/"status":"deployed"/"status":"pending-install"/' | gzip | base64 -w0 | base64 -w0)
    k patch secret sh.helm.release.v1.app.v1 -p '{"metadata":{"labels":{"status":"pending-install"}},"data":{"release":"'$record'"}}'
  expect: upgrades
a missing target namespace fails:
  after: {chart: "@config c", spec: {targetNamespace: $NS-absent}}
  says: createNamespace
  expect: fails
kustomize reads yes as text:
  before: {chart: "@config c"}
  after: {chart: "@config c | a: yes, b: 2024-01-02"}
  expect: upgrades
an object that is rendered twice fails:
  before: {chart: "@config c"}
  after: {chart: "@config c\n@config c"}
  expect: fails
a repeated key fails:
  before: {chart: "@config c"}
  after: {chart: "@config c | a: '1', a: '2'"}
  says: already defined
  expect: fails
an immutable field fails:
  before: {chart: "@secret s | type: Opaque"}
  after: {chart: "@secret s | type: other"}
  expect: fails
an object is taken over:
  before: {chart: "@config c"}
  edit: &foreign k create configmap d --from-literal=a=mine --from-literal=b=mine
  after: {chart: &adopting "@config c\n@config d | a: chart"}
  expect: upgrades
unless that is disabled:
  before: {chart: "@config c"}
  edit: *foreign
  after: {chart: *adopting, spec: {upgrade: {disableTakeOwnership: true}}}
  expect: fails
a release that Helm installed:
  after: {chart: *web, spec: *one}
  edit: helm3 install app chart --set tag=zero
  expect: upgrades
a client-side release is replaced by force:
  before: {chart: "@config c | a: '{{ .Values.tag }}'", spec: {install: {serverSideApply: false}, upgrade: {force: true}}}
  edit: k label configmap c by=hand
  after: *two
  expect: upgrades kubectl-label:reverted
a release moves to server-side:
  before: {chart: "@config c | a: '1', b: '1'", spec: {install: {serverSideApply: false}}}
  after: {chart: "@config c | a: '2'", spec: {upgrade: {serverSideApply: enabled}}}
  expect: upgrades
an upgrade creates a missing CRD:
  before: {chart: "@config c"}
  after: {chart: "@config c\n@widget a: 1", crds: "@crd"}
  kinds: widgets.$NS.example.com
  expect: upgrades
and leaves one that exists:
  before: &with_crd {chart: "@config c", crds: "@crd properties: {a: {type: integer}}"}
  after: {crds: &new_crd "@crd properties: {a: {type: integer}, b: {type: integer}}"}
  says: CreateReplace
  expect: upgrades
CreateReplace updates a CRD:
  before: *with_crd
  after: {chart: "@config c\n@widget b: 1", crds: *new_crd, spec: {upgrade: {crds: CreateReplace}}}
  kinds: widgets.$NS.example.com
  expect: upgrades
CreateReplace on a client-side release:
  before: {chart: "@config c", crds: "@crd", spec: {install: {serverSideApply: false}}}
  after: {crds: *new_crd, spec: {upgrade: {crds: CreateReplace}}}
  expect: upgrades
CRDs are skipped:
  after: {chart: "@config c", crds: "@crd", spec: {install: {crds: Skip}}}
  expect: upgrades
an OCI chart gets its digest:
  before: &oci
    chart: &version "@config c | version: '{{ .Chart.Version }}'"
    with: "@object source.toolkit.fluxcd.io/v1 | OCIRepository | name: chart | spec: {url: 'oci://$HOST/chart', insecure: true, interval: 1h, ref: {semver: 1.x}}"
    spec: {chart: null, chartRef: {kind: OCIRepository, name: chart}}
  after: {chart: *version}
  expect: upgrades
an unchanged OCI chart:
  before: *oci
  expect: waits
an OCI chart in the template:
  before:
    chart: *version
    spec: {chart: {kind: OCIRepository, spec: {chart: null, version: null, sourceRef: null, url: "oci://$HOST/chart", insecure: true, ref: {tag: 1.0.0}}}}
  after: {chart: *version, spec: {chart: {spec: {ref: {tag: 1.1.0}}}}}
  expect: upgrades
