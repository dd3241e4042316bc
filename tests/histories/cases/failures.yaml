a claim template changes:
  before: "@db - | - | volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }}]"
  after: "@db image: 'web:2' | - | volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}} }}]"
  expect: {both: fails}
  error: "\"db\" is invalid: spec"
  reason: "    spec.volumeClaimTemplates cannot change once it is created\n    hint"
a job's template changes:
  before: "@object batch/v1 | Job | name: j | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]} } }"
  after: "@object batch/v1 | Job | name: j | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:2'}]} } }"
  expect: {both: fails}
  error: "spec.template: Invalid value"
  reason: spec.template cannot change
a service becomes headless:
  before: "@service web | ports: [{port: 80}]"
  after: "@service web | clusterIP: None, ports: [{port: 80}]"
  expect: {both: fails}
  error: may not change once set
  reason: "spec.clusterIPs[0] cannot change"
a number where text belongs:
  before: "@config c | a: b"
  after: "@config c | a: 1"
  expect: {both: fails}
  error: {3: "ConfigMap.data of type string", 4: "data.a: expected string"}
  reason: {3: "cannot convert int64 to string", 4: "data.a: expected string"}
a number as a label:
  before: "@config c"
  after: "@config c | - | labels: {version: 1}"
  expect: {both: fails}
  error: metadata.labels of type string
  reason: {3: "cannot convert int64 to string", 4: "labels.version: expected string"}
a map where a list belongs:
  before: "@web env: [{name: A}]"
  after: "@web env: {A: b}"
  expect: {both: fails}
  error: {3: "env of type []v1.EnvVar", 4: "env: expected list"}
  reason: {3: "cannot restore slice from map", 4: "env: expected list"}
an item without its key:
  before: "@web env: [{name: A}]"
  after: "@web env: [{value: a}]"
  expect: {both: fails}
  error: {3: "does not contain declared merge key", 4: "name: Required value"}
  reason: {3: "an item of env has no name", 4: "name: Required value"}
two env vars of one name:
  before: "@web env: [{name: A, value: '1'}, {name: B}]"
  after: "@web env: [{name: A, value: '2'}, {name: B, value: b}, {name: A, value: '3'}]"
  expect: {both: fails}
  error: {3: "The order in patch list", 4: "env: duplicate entries"}
  reason: {3: "The order in patch list", 4: "env: duplicate entries"}
  estimate_misses: {3: "it does not check a patch's order against its list"}
a misplaced map changes:
  before: "@web limits: {cpu: 1}"
  after: "@web limits: {cpu: 2}"
  expect: {3: fails}
  error: unable to find api field in struct Container
  reason: limits is not a field of this kind
an unknown field in a List:
  before: "@config c"
  after: "@object v1 | List | - | items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, typo: 1}]"
  expect: {both: fails}
  error: 'unknown field "typo"'
  reason: {3: 'unknown field "typo"', 4: "typo: field not declared"}
a kind that the cluster does not know:
  before: "@config c"
  after: |
    @config c
    @widget a: 1
  expect: {both: fails}
  error: 'no matches for kind "Widget"'
  reason: the cluster does not know the kind Widget
the stored manifest has a kind that is gone:
  setup: k apply -f crd.yaml; k wait --for condition=established -f crd.yaml
  before: |
    @config c
    @widget a: 1
  edit: k delete -f crd.yaml; while k get --raw /apis/$NS.example.com/v1; do sleep 0.1; done; k api-resources >/dev/null
  after: "@config c"
  expect: {both: "fails -:conflict"}
  error: "from current release manifest: resource mapping not found"
  reason: the stored manifest has it as
another operation is pending:
  before: "@config c | a: '1'"
  edit: |
    record=$(k get secret sh.helm.release.v1.app.v1 -o jsonpath='{.data.release}' | base64 -d | base64 -d | gunzip | sed 's/"deployed"/"pending-upgrade"/; s/"version":1,/"version":2,/' | base64 | tr -d '\n')
    k create secret generic sh.helm.release.v1.app.v2 --type=helm.sh/release.v1 --from-literal=release="$record"
    k label secret sh.helm.release.v1.app.v2 owner=helm name=app version=2 status=pending-upgrade
  after: "@config c | a: '2'"
  expect: {both: fails}
  error: another operation (install/upgrade/rollback) is in progress
  reason: "revision 2 is pending-upgrade"
a namespace that nothing creates:
  before: "@config c"
  after: |
    @config c
    @config d | - | namespace: $NS-missing
  expect: {both: fails}
  error: '-missing" not found'
  reason: "-missing does not exist"
  estimate_misses: it knows nothing of admission
a service account that nothing creates:
  before: "@config c"
  after: |
    @config c
    @object v1 | Pod | name: p | spec: {serviceAccountName: c, containers: [{name: a, image: a}]}
  expect: {both: fails}
  error: 'serviceaccount "c" not found'
  reason: 'serviceaccount "c" not found'
  estimate_misses: it knows nothing of admission
a hook is invalid:
  before: "@config c"
  after: |
    @config c
    @service hook | - | annotations: {helm.sh/hook: pre-upgrade}
  expect: {both: fails}
  error: "spec.ports: Required value"
  reason: "spec.ports: Required value"
  estimate_misses: only validation finds this
a hook is never deleted:
  before: |
    @config c
    @config hook | - | annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-failed}
  expect: {3: fails, 4: nothing}
  error: '"hook" already exists'
  reason: it exists from an earlier run
  estimate_misses: {3: "only the dry run of the create finds that the name is taken"}
an object is too large:
  before: "@config c"
  after: "@config c | a: {{ repeat 1100000 \"x\" }}"
  expect: {both: fails}
  error: Too long
  reason: Too long
  estimate_misses: only validation finds this
a policy denies a change:
  setup: &policy |
    version=admissionregistration.k8s.io/v1; [[ $KUBERNETES_VERSION != 1.29.* ]] || version+=beta1
    k apply -f - <<END
    ---
    {apiVersion: $version, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {validations: [{expression: "false", message: frozen}],
     matchConstraints: {objectSelector: {matchLabels: {frozen: $NS}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [configmaps]}]}}}
    ---
    {apiVersion: $version, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}
    END
  before: &frozen |
    @config c
    @config frozen | - | labels: {frozen: $NS}
  edit: &in-force while k delete cm frozen --dry-run=server; do sleep 0.2; done
  after: |
    @config c
    @config frozen | a: b | labels: {frozen: $NS}
  expect: {both: fails}
  error: "denied request: frozen"
  reason: "denied request: frozen"
  estimate_misses: it knows nothing of admission
a delete is denied:
  setup: *policy
  before: *frozen
  edit: *in-force
  after: "@config c"
  says: it cannot be deleted
  expect: {3: nothing, 4: fails}
  error: "denied request: frozen"
  reason: "denied request: frozen"
  estimate_misses: it knows nothing of admission
a quantity is misspelt:
  before: "@web"
  after: "@web resources: {limits: {memory: 1GB}}"
  expect: {both: fails}
  error: quantities must match
  reason: quantities must match
a Secret's data is not base64:
  before: "@secret s"
  after: "@secret s | data: {a: not base64}"
  expect: {both: fails}
  error: illegal base64 data
  reason: illegal base64 data
the chart holds an old resourceVersion:
  before: "@config c"
  after: "@config c | - | resourceVersion: '1'"
  expect: {both: fails}
  error: the object has been modified
  reason: the object has been modified
  estimate_misses: it does not compare resource versions
a key that is a map:
  before: "@web env: [{name: A}]"
  after: "@web env: [{name: {a: b}}]"
  expect: {4: fails}
  error: "name: expected string"
  reason: "name: expected string"
a hook needs what comes after it:
  before: "@config c"
  after: |
    @config c
    @object v1 | ServiceAccount | name: robot
    @object v1 | Pod | name: p, annotations: {helm.sh/hook: pre-upgrade} | spec: {serviceAccountName: robot, containers: [{name: a, image: a}]}
  expect: {both: fails}
  error: 'serviceaccount "robot" not found'
  reason: 'serviceaccount "robot" not found'
a hook has no name:
  before: "@config c"
  after: |
    @config c
    @object v1 | ConfigMap | generateName: hook-, annotations: {helm.sh/hook: pre-upgrade}
  expect: {both: fails}
  error: resource name may not be empty
  reason: it has only metadata.generateName
a hook runs twice:
  before: "@config c"
  after: |
    @config c
    @config hook | - | annotations: {helm.sh/hook: 'pre-upgrade,post-upgrade', helm.sh/hook-delete-policy: hook-failed}
  expect: {3: fails}
  error: '"hook" already exists'
  reason: it runs twice
two new services want one node port:
  before: "@config c"
  after: |
    @config c
    @service a | type: NodePort, ports: [{port: 80, nodePort: 30008}]
    @service b | type: NodePort, ports: [{port: 80, nodePort: 30008}]
  expect: {4: fails}
  error: provided port is already allocated
  reason: the node port 30008 is still used by the Service a
a service is renamed and keeps its address:
  before: "@service old | clusterIP: 127.96.0.9, ports: [{port: 80}]"
  after: "@service new | clusterIP: 127.96.0.9, ports: [{port: 80}]"
  expect: {4: fails}
  error: provided IP is already allocated
  reason: "127.96.0.9 is still used by the Service old"
an unknown field deep in a CRD:
  before: "@crd properties: {a: {type: string} }"
  after: "@crd properties: {a: {type: string, typo: 1} }"
  kinds: crd
  expect: {4: fails}
  error: "typo: field not declared"
  reason: "typo: field not declared"
  estimate_misses: the table does not describe the schema inside a CRD
a List whose range is empty:
  before: "@config c"
  after: |
    @config c
    @object v1 | List | - | items: null
  expect: {both: fails}
  error: invalid object to validate
  reason: the List in chart/templates/all.yaml has nothing after `items:`
such a List passes without validation, also once it is stored:
  no_pipe: true
  install: --disable-openapi-validation
  before: |
    @config c
    @object v1 | List | - | items: null
  flags: --disable-openapi-validation
  expect: {both: nothing}
a List with an empty item:
  before: "@config c"
  after: "@object v1 | List | - | items: [null, {apiVersion: v1, kind: ConfigMap, metadata: {name: c} }]"
  expect: {both: fails}
  error: invalid object to validate
  reason: has an item that is empty
a List in a List:
  before: "@config c"
  after: "@object v1 | List | - | items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c} }]}]"
  expect: {both: fails}
  error: is not a list
  reason: or is a List itself
a label of the release is not valid:
  no_pipe: true
  before: "@config c"
  flags: --labels example.com/team=a,empty=,branch=feature/x
  expect: {both: fails}
  error: "is invalid: metadata.labels"
  reason: branch in --labels
an install after an uninstall at revision 10:
  no_pipe: true
  before: "@config c"
  edit: for _ in $(seq 9); do helm upgrade app chart; done; helm uninstall app --keep-history
  flags: --install
  expect: {both: fails}
  error: has no deployed releases
  reason: revision 10 is uninstalled
a List without items:
  before: "@config c"
  after: |
    @config c
    @object v1 | List
  expect: {both: fails}
  error: invalid object to validate
  reason: has no items
a List without apiVersion:
  before: "@config c"
  after: |
    kind: List
    items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]
  expect: {both: fails}
  error: apiVersion not set
  reason: has no apiVersion
a selector changes:
  before: "@object apps/v1 | Deployment | name: web | spec: {selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: a}]} } }"
  after: "@object apps/v1 | Deployment | name: web | spec: {selector: {matchLabels: {b: b}}, template: {metadata: {labels: {a: a, b: b}}, spec: {containers: [{name: a, image: a}]} } }"
  expect: {both: fails}
  error: "spec.selector: Invalid value"
  reason: spec.selector cannot change
an immutable ConfigMap gains a key:
  before: "@object v1 | ConfigMap | name: c | immutable: true, data: {a: b}"
  after: "@object v1 | ConfigMap | name: c | immutable: true, data: {a: b, c: d}"
  expect: {both: fails}
  error: "data: Forbidden: field is immutable"
  reason: data cannot change
a strategy becomes Recreate:
  before: "@web"
  after: "@web - | - | strategy: {type: Recreate}"
  expect: {3: changes, 4: fails}
  error: "rollingUpdate: Forbidden"
  reason: "rollingUpdate: Forbidden"
a new object has an unknown field:
  before: "@config c"
  after: |
    @config c
    @web imagePullPolcy: Always
  expect: {3: changes, 4: fails, 4.0.0..4.0.1: changes}
  error: "imagePullPolcy: field not declared"
  reason: "imagePullPolcy: field not declared"
a new object has two containers of one name:
  before: "@config c"
  after: |
    @config c
    @object batch/v1 | Job | name: j | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}, {name: a, image: b}]} } }
  expect: {both: fails}
  error: {3: "name: Duplicate value", 4: "containers: duplicate entries", 4.0.0..4.0.1: "name: Duplicate value"}
  reason: {3: "name: Duplicate value", 4: "containers: duplicate entries", 4.0.0..4.0.1: "name: Duplicate value"}
a hook has a number where text belongs:
  before: "@config c"
  after: |
    @config c
    @config hook | a: 1 | annotations: {helm.sh/hook: pre-upgrade}
  expect: {both: fails}
  error: {3: "cannot unmarshal number", 4: "data.a: expected string"}
  reason: {3: "cannot unmarshal number", 4: "data.a: expected string"}
a custom resource changes what its CRD freezes:
  crds: &frozen-crd "@crd properties: {size: {type: integer}, class: {type: string, default: a, x-kubernetes-validations: [{rule: self == oldSelf}]} }"
  before: "@widget size: 1"
  after: "@widget size: 1, class: b"
  expect: {both: fails}
  error: "failed rule: self == oldSelf"
  reason: "failed rule: self == oldSelf"
a custom resource drops a frozen field that has its default:
  crds: *frozen-crd
  before: "@widget size: 1, class: a"
  after: "@widget size: 1"
  kinds: widgets.$NS.example.com
  expect: {both: nothing}
a custom resource has an unknown field:
  crds: *frozen-crd
  before: "@widget size: 1"
  after: "@widget size: 1, typo: 1"
  kinds: widgets.$NS.example.com
  expect: {3: nothing, 4: fails}
  error: "spec.typo: field not declared"
  reason: "spec.typo: field not declared"
a custom resource has text where a number belongs:
  crds: *frozen-crd
  before: "@widget size: 1"
  after: "@widget size: large"
  expect: {both: fails}
  error: {3: "must be of type integer", 4: "spec.size: expected numeric"}
  reason: {3: "must be of type integer", 4: "spec.size: expected numeric"}
a custom resource repeats a list key:
  crds: "@crd properties: {l: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: {type: object, required: [id], properties: {id: {type: string}} }} }"
  before: "@widget l: [{id: a}]"
  after: "@widget l: [{id: a}, {id: a}]"
  expect: {both: fails}
  error: {3: "spec.l[1]: Duplicate value", 4: "spec.l: duplicate entries"}
  reason: {3: "spec.l[1]: Duplicate value", 4: "spec.l: duplicate entries"}
