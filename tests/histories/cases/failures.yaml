a claim template changes:
  before: "@db - | - | volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }}]"
  after: "@db image: 'web:2' | - | volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}} }}]"
  says: "    spec.volumeClaimTemplates cannot change once it is created\n    hint"
  expect: {both: fails}
a job's template changes:
  before: "@object batch/v1 | Job | name: j | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]} } }"
  after: "@object batch/v1 | Job | name: j | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:2'}]} } }"
  says: spec.template cannot change
  expect: {both: fails}
a service becomes headless:
  before: "@service web | ports: [{port: 80}]"
  after: "@service web | clusterIP: None, ports: [{port: 80}]"
  expect: {both: fails}
a number where text belongs:
  before: "@config c | a: b"
  after: "@config c | a: 1"
  expect: {both: fails}
a number as a label:
  before: "@config c"
  after: "@config c | - | labels: {version: 1}"
  expect: {both: fails}
a map where a list belongs:
  before: "@web env: [{name: A}]"
  after: "@web env: {A: b}"
  expect: {both: fails}
an item without its key:
  before: "@web env: [{name: A}]"
  after: "@web env: [{value: a}]"
  expect: {both: fails}
two env vars of one name:
  before: "@web env: [{name: A, value: '1'}, {name: B}]"
  after: "@web env: [{name: A, value: '2'}, {name: B, value: b}, {name: A, value: '3'}]"
  expect: {both: fails}
a misplaced map changes:
  before: "@web limits: {cpu: 1}"
  after: "@web limits: {cpu: 2}"
  says: limits is not a field of this kind
  expect: {3: fails}
an unknown field in a List:
  before: "@config c"
  after: "@object v1 | List | - | items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, typo: 1}]"
  expect: {both: fails}
a kind that the cluster does not know:
  before: "@config c"
  after: |
    @config c
    @widget a: 1
  says: the cluster does not know the kind Widget
  expect: {both: fails}
the stored manifest has a kind that is gone:
  setup: k apply -f crd.yaml; k wait --for condition=established -f crd.yaml
  before: |
    @config c
    @widget a: 1
  edit: k delete -f crd.yaml; while k get --raw /apis/$NS.example.com/v1; do sleep 0.1; done; k api-resources >/dev/null
  after: "@config c"
  says: the stored manifest has it as
  expect: {both: "fails -:conflict"}
another operation is pending:
  before: "@config c | a: '1'"
  edit: |
    record=$(k get secret sh.helm.release.v1.app.v1 -o jsonpath='{.data.release}' | base64 -d | base64 -d | gunzip | sed 's/"deployed"/"pending-upgrade"/; s/"version":1,/"version":2,/' | base64 | tr -d '\n')
    k create secret generic sh.helm.release.v1.app.v2 --type=helm.sh/release.v1 --from-literal=release="$record"
    k label secret sh.helm.release.v1.app.v2 owner=helm name=app version=2 status=pending-upgrade
  after: "@config c | a: '2'"
  says: "revision 2 is pending-upgrade"
  expect: {both: fails}
a namespace that nothing creates:
  before: "@config c"
  after: |
    @config c
    @config d | - | namespace: $NS-missing
  says: does not exist
  expect: {both: fails}
a service account that nothing creates:
  before: "@config c"
  after: |
    @config c
    @object v1 | Pod | name: p | spec: {serviceAccountName: c, containers: [{name: a, image: a}]}
  expect: {both: fails}
a hook is invalid:
  before: "@config c"
  after: |
    @config c
    @service hook | - | annotations: {helm.sh/hook: pre-upgrade}
  expect: {both: fails}
a hook is never deleted:
  before: |
    @config c
    @config hook | - | annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-failed}
  expect: {3: fails, 4: nothing}
an object is too large:
  before: "@config c"
  after: "@config c | a: {{ repeat 1100000 \"x\" }}"
  expect: {both: fails}
a policy denies a change:
  setup: &policy |
    k apply -f - <<END
    ---
    {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS}, spec: {validations: [{expression: "false", message: frozen}],
     matchConstraints: {objectSelector: {matchLabels: {frozen: $NS}}, resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE, DELETE], resources: [configmaps]}]}}}
    ---
    {apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS}, spec: {policyName: $NS, validationActions: [Deny]}}
    END
  before: &frozen |
    @config c
    @config frozen | - | labels: {frozen: $NS}
  edit: &in-force while k delete cm frozen --dry-run=server; do sleep 0.2; done
  after: |
    @config c
    @config frozen | a: b | labels: {frozen: $NS}
  says: frozen
  expect: {both: fails}
a delete is denied:
  setup: *policy
  before: *frozen
  edit: *in-force
  after: "@config c"
  says: it cannot be deleted
  expect: {3: nothing, 4: fails}
a quantity is misspelt:
  before: "@web"
  after: "@web resources: {limits: {memory: 1GB}}"
  says: quantities must match
  expect: {both: fails}
a Secret's data is not base64:
  before: "@secret s"
  after: "@secret s | data: {a: not base64}"
  expect: {both: fails}
the chart holds an old resourceVersion:
  before: "@config c"
  after: "@config c | - | resourceVersion: '1'"
  expect: {both: fails}
a key that is a map:
  before: "@web env: [{name: A}]"
  after: "@web env: [{name: {a: b}}]"
  expect: {4: fails}
a hook needs what comes after it:
  before: "@config c"
  after: |
    @config c
    @object v1 | ServiceAccount | name: robot
    @object v1 | Pod | name: p, annotations: {helm.sh/hook: pre-upgrade} | spec: {serviceAccountName: robot, containers: [{name: a, image: a}]}
  expect: {both: fails}
a hook has no name:
  before: "@config c"
  after: |
    @config c
    @object v1 | ConfigMap | generateName: hook-, annotations: {helm.sh/hook: pre-upgrade}
  expect: {both: fails}
a hook runs twice:
  before: "@config c"
  after: |
    @config c
    @config hook | - | annotations: {helm.sh/hook: 'pre-upgrade,post-upgrade', helm.sh/hook-delete-policy: hook-failed}
  expect: {3: fails}
two new services want one node port:
  before: "@config c"
  after: |
    @config c
    @service a | type: NodePort, ports: [{port: 80, nodePort: 30008}]
    @service b | type: NodePort, ports: [{port: 80, nodePort: 30008}]
  says: the node port 30008 is held by the Service a
  expect: {4: fails}
a service is renamed and keeps its address:
  before: "@service old | clusterIP: 127.96.0.9, ports: [{port: 80}]"
  after: "@service new | clusterIP: 127.96.0.9, ports: [{port: 80}]"
  expect: {4: fails}
an unknown field deep in a CRD:
  before: "@crd properties: {a: {type: string} }"
  after: "@crd properties: {a: {type: string, typo: 1} }"
  kinds: crd
  says: typo
  expect: {4: fails}
a List whose range is empty:
  before: "@config c"
  after: |
    @config c
    @object v1 | List | - | items: null
  says: the List in chart/templates/all.yaml has nothing after `items:`
  expect: {both: fails}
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
a List in a List:
  before: "@config c"
  after: "@object v1 | List | - | items: [{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c} }]}]"
  expect: {both: fails}
a label of the release is not valid:
  no_pipe: true
  before: "@config c"
  flags: --labels example.com/team=a,empty=,branch=feature/x
  says: branch in --labels
  expect: {both: fails}
an install after an uninstall at revision 10:
  no_pipe: true
  before: "@config c"
  edit: for _ in $(seq 9); do helm upgrade app chart; done; helm uninstall app --keep-history
  flags: --install
  expect: {both: fails}
a List without items:
  before: "@config c"
  after: |
    @config c
    @object v1 | List
  says: has no items
  expect: {both: fails}
a List without apiVersion:
  before: "@config c"
  after: |
    kind: List
    items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}]
  says: has no apiVersion
  expect: {both: fails}
