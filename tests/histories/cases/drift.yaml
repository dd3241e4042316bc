scaled by hand:
  before: "@web - | - | replicas: 3"
  edit: k scale deployment web --replicas=5
  expect: {3: "changes kubectl:reverted", 4: "fails kubectl:conflict"}
  error: 'conflict with "kubectl"'
  reason: spec.replicas belongs to kubectl
scaled by hand where the chart sets no replicas:
  before: "@web"
  edit: k patch deployment web -p '{"spec":{"replicas":5}}'
  expect: {both: "nothing kubectl-patch:kept"}
an autoscaler overwrites the chart's replicas:
  before: "@web - | - | replicas: 3"
  edit: k patch deployment web --subresource=scale --type=merge --field-manager=kube-controller-manager -p '{"spec":{"replicas":5}}'
  says: a controller manages this field
  expect: {3: "changes kube-controller-manager:reverted", 4: "fails kube-controller-manager:conflict"}
  error: 'conflict with "kube-controller-manager"'
  reason: spec.replicas belongs to kube-controller-manager
a controller fills an aggregated role:
  before: "@object rbac.authorization.k8s.io/v1 | ClusterRole | name: $NS | aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}"
  edit: &aggregate >-
    k patch clusterrole $NS --field-manager=clusterrole-aggregation-controller -p '{"rules":[{"apiGroups":[""],"resources":["pods"],"verbs":["get"]}]}'
  kinds: clusterroles
  expect: {both: nothing}
an aggregated role with empty rules:
  before: "@object rbac.authorization.k8s.io/v1 | ClusterRole | name: $NS | rules: [], aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}"
  edit: *aggregate
  kinds: clusterroles
  expect: {3: "changes clusterrole-aggregation-controller:reverted", 4: "fails clusterrole-aggregation-controller:conflict"}
  error: 'conflict with "clusterrole-aggregation-controller"'
  reason: rules belongs to clusterrole-aggregation-controller
the chart adopts a hotfix:
  before: "@web"
  edit: k set image deployment/web web=web:2
  after: "@web image: 'web:2'"
  expect: {both: "changes kubectl-set:adopted"}
the chart changes a hotfixed field:
  before: "@web"
  edit: k set image deployment/web web=web:hotfix
  after: "@web image: 'web:2'"
  says: "also overwrites drift: set by kubectl-set"
  expect: {3: "changes kubectl-set:reverted", 4: "fails kubectl-set:conflict"}
  error: 'conflict with "kubectl-set"'
  reason: image belongs to kubectl-set
the chart drops a field that was edited:
  before: "@config c | a: '1', b: '1'"
  edit: k patch cm c -p '{"data":{"b":"2"}}'
  after: "@config c | a: '1'"
  expect: {3: "changes kubectl-patch:reverted", 4: "nothing kubectl-patch:kept"}
the chart sets a field that was added by hand:
  before: "@config c"
  edit: k label cm c tier=mine
  after: "@config c | - | labels: {tier: theirs}"
  expect: {3: "changes kubectl-label:reverted", 4: "fails kubectl-label:conflict"}
  error: 'conflict with "kubectl-label"'
  reason: labels.tier belongs to kubectl-label
a sidecar is added:
  before: "@web"
  edit: k patch deployment web -p '{"spec":{"template":{"spec":{"containers":[{"name":"side","image":"side:1"}]}}}}'
  after: "@web image: 'web:2'"
  says: "containers[name=side] "
  expect: {both: "changes kubectl-patch:kept"}
an argument is added to an atomic list:
  before: "@web args: [a]"
  edit: k patch deployment web --type=json -p '[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"b"}]'
  expect: {3: "changes kubectl-patch:reverted", 4: "fails kubectl-patch:conflict"}
  error: 'conflict with "kubectl-patch"'
  reason: args belongs to kubectl-patch
a key is added to an atomic map:
  before: "@service web | ports: [{port: 80}], selector: {app: web}"
  edit: k patch service web -p '{"spec":{"selector":{"track":"canary"}}}'
  expect: {3: "nothing kubectl-patch:kept", 4: "fails kubectl-patch:conflict"}
  error: 'conflict with "kubectl-patch"'
  reason: spec.selector belongs to kubectl-patch
a false is deleted:
  before: "@web - | automountServiceAccountToken: false"
  edit: k patch deployment web -p '{"spec":{"template":{"spec":{"automountServiceAccountToken":null}}}}'
  expect: {both: "changes -:reverted"}
an env var is deleted that the chart then drops:
  before: "@web env: [{name: A, value: a}, {name: B, value: b}]"
  edit: k set env deployment/web B-
  after: "@web env: [{name: A, value: a}]"
  expect: {both: "changes -:adopted"}
env vars are put in another order:
  before: "@web env: [{name: A}, {name: B}]"
  edit: k patch deployment web --type=json -p '[{"op":"move","from":"/spec/template/spec/containers/0/env/0","path":"/spec/template/spec/containers/0/env/1"}]'
  says: new order
  expect: {both: "changes -:reverted"}
an edit is undone by hand in another spelling:
  before: "@web resources: {limits: {cpu: 1000m}}"
  edit: k set resources deployment web --limits cpu=2; k set resources deployment web --limits cpu=1
  expect: {3: nothing, 4: fails}
  error: 'conflict with "kubectl-set"'
  reason: limits.cpu belongs to kubectl-set
  estimate_misses: {4: "it compares quantities by amount, and the server by text"}
the defaults of an object made again by hand are no drift:
  before: "@web ports: [{containerPort: 80}]"
  edit: helm get manifest app | k replace --force -f -
  expect: {both: nothing}
a Secret is edited:
  before: "@secret s | stringData: {password: first}"
  edit: k patch secret s -p '{"stringData":{"password":"second","extra":"x"}}'
  expect: {both: "changes kubectl-patch:kept kubectl-patch:reverted"}
a field of a custom resource is deleted:
  crds: "@crd"
  before: "@widget a: 1, b: 1"
  edit: k patch widgets.$NS.example.com w --type=merge -p '{"spec":{"b":null,"c":1}}'
  kinds: widgets.$NS.example.com
  expect: {3: "nothing -:kept kubectl-patch:kept", 4: "changes -:reverted kubectl-patch:kept"}
an item is added to a keyed list of a custom resource:
  crds: "@crd properties: {l: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {type: object, required: [id], properties: {id: {type: string}, v: {type: integer, default: 1}} }} }"
  before: "@widget l: [{id: a}]"
  edit: k patch widgets.$NS.example.com w --type=json -p '[{"op":"add","path":"/spec/l/-","value":{"id":"b"}}]'
  kinds: widgets.$NS.example.com
  says: spec.l[id=b]
  expect: {both: "nothing kubectl-patch:kept"}
a field that the schema prunes is no drift:
  crds: "@crd properties: {a: {type: integer}}"
  before: "@widget a: 1, typo: 1"
  kinds: widgets.$NS.example.com
  expect: {3: nothing}
a deleted object that the chart drops stays deleted:
  before: |
    @config a
    @config b
  edit: k delete cm b
  after: "@config a"
  expect: {both: "changes -:adopted"}
every object is deleted:
  before: "@config a"
  edit: k delete cm a
  expect: {both: "changes -:reverted"}
Helm's marks are taken off:
  before: "@config a"
  edit: k label cm a app.kubernetes.io/managed-by-; k annotate cm a meta.helm.sh/release-name-
  expect: {both: nothing}
finalizers and status are no drift:
  before: "@web"
  edit: |
    k patch deployment web -p '{"metadata":{"finalizers":["example.com/x"]}}'
    k patch deployment web --subresource=status -p '{"status":{"replicas":1}}'
  expect: {both: nothing}
kubectl apply edits an object:
  before: "@config c | a: '1'"
  edit: k create cm c --from-literal=a=2 --dry-run=client -o json | k apply -f -
  expect: {3: "changes kubectl-client-side-apply:reverted", 4: "fails kubectl-client-side-apply:conflict"}
  error: 'conflict with "kubectl-client-side-apply"'
  reason: data.a belongs to kubectl-client-side-apply
another applier shares a field that the chart changes:
  before: "@config c | a: '1'"
  edit: k create cm c --from-literal=a=1 --dry-run=client -o json | k apply --server-side --field-manager=other -f -
  after: "@config c | a: '2'"
  expect: {3: changes, 4: fails}
  error: 'conflict with "other"'
  reason: data.a belongs to other
managedFields are cleared:
  before: "@config c | a: '1'"
  edit: k patch cm c --type=merge -p '{"metadata":{"managedFields":[{}]},"data":{"a":"2"}}'
  expect: {3: "changes -:reverted", 4: "fails -:conflict"}
  error: 'conflict with "before-first-apply"'
  reason: data.a belongs to before-first-apply
  estimate_misses: {4: "the server invents this manager during the apply"}
the chart adds a sibling to an edit:
  before: "@web"
  edit: k patch deployment web -p '{"spec":{"template":{"spec":{"containers":[{"name":"web","securityContext":{"privileged":true}}]}}}}'
  after: "@web securityContext: {runAsUser: 1}"
  expect: {both: "changes kubectl-patch:kept"}
the chart changes another key of an edited atomic map:
  before: "@web - | nodeSelector: {disk: a}"
  edit: k patch deployment web -p '{"spec":{"template":{"spec":{"nodeSelector":{"zone":"x"}}}}}'
  after: "@web - | nodeSelector: {disk: b}"
  expect: {3: "changes kubectl-patch:kept", 4: "fails kubectl-patch:conflict"}
  error: 'conflict with "kubectl-patch"'
  reason: nodeSelector belongs to kubectl-patch
a probe with a zero in it is deleted:
  before: "@web livenessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 0}"
  edit: k patch deployment web --type=json -p '[{"op":"remove","path":"/spec/template/spec/containers/0/livenessProbe"}]'
  expect: {both: "changes -:reverted"}
an edit cannot stand beside the chart's field:
  before: "@web env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}} }]"
  edit: k set env deployment/web A=plain
  says: an edit in the cluster clashes with the chart
  expect: {both: "fails -:conflict kubectl-set:conflict"}
  error: "valueFrom: Invalid value"
  reason: "valueFrom: Invalid value"
  estimate_misses: only validation finds this
an item with a defaulted key is deleted from a custom resource:
  crds: "@crd properties: {l: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [port, protocol], items: {type: object, required: [port], properties: {port: {type: integer}, protocol: {type: string, default: TCP}} }} }"
  before: "@widget l: [{port: 1}, {port: 2}]"
  edit: k patch widgets.$NS.example.com w --type=json -p '[{"op":"remove","path":"/spec/l/1"}]'
  kinds: widgets.$NS.example.com
  expect: {3: "nothing -:kept", 4: "changes -:reverted"}
another release takes an object over:
  before: "@config c | a: '{{ .Release.Name }}'"
  # Helm 4.0.0 cannot adopt, so this sends the apply that a later one would.
  edit: |
    if [ "$HELM4_VERSION" = 4.0.0 ] && [[ $(helm version --short) = v4* ]]; then
      k get cm c -o json | sed -E '/release-name|"a"/s/"app"/"other"/' | k apply --server-side --field-manager=helm -f -
    else
      helm install other chart --take-ownership
    fi
  no_pipe: true
  says: another release has taken it over
  expect: {both: "changes -:reverted"}
  estimate_misses: both releases write as the manager helm, within one second
another tool claims an object by its label:
  before: "@config a"
  edit: k label cm a app.kubernetes.io/managed-by=other --overwrite
  expect: {3: "nothing kubectl-label:reverted", 4: "fails kubectl-label:conflict"}
  error: 'conflict with "kubectl-label"'
  reason: 'managed-by"] belongs to kubectl-label'
  estimate_misses: {4: "it finds no conflicts on Helm's own marks"}
a two-way patch leaves a claim where the chart sets the label itself:
  setup: k apply -f crd.yaml; k wait --for condition=established -f crd.yaml
  before: "@object $NS.example.com/v1 | Widget | name: w, labels: {app.kubernetes.io/managed-by: Helm}"
  edit: k label widgets.$NS.example.com w app.kubernetes.io/managed-by=other --overwrite
  says: another tool claims it
  expect: {3: "nothing kubectl-label:kept"}
