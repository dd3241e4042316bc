into a new namespace, with crds:
  no_namespace: true
  crds: "@crd"
  after: |
    @config c
    @widget a: 1
  flags: --install --create-namespace --wait
  kinds: crds widgets.$NS.example.com
  says: "not verified: an earlier step creates its CRD"
  expect: {both: changes}
without a namespace:
  no_namespace: true
  no_pipe: true
  after: "@config c"
  flags: --install
  expect: {both: fails}
  error: "failed to create: namespaces"
  reason: does not exist
without the flag:
  no_pipe: true
  after: "@config c"
  says: --install installs it
  expect: {both: fails}
  error: has no deployed releases
  reason: the release does not exist
a pod with its service account:
  after: |
    @object v1 | ServiceAccount | name: p
    @object v1 | Pod | name: p | spec: {serviceAccountName: p, containers: [{name: a, image: a}]}
  flags: --install
  kinds: pods,serviceaccounts
  says: it needs the ServiceAccount p, which an earlier step creates
  expect: {both: changes}
templates see the chart's own crds:
  no_pipe: true
  crds: "@crd"
  after: |
    @config c
    {{- if .Capabilities.APIVersions.Has "$NS.example.com/v1/Widget" }}
    @widget a: 1
    {{- end }}
  flags: --install --wait
  kinds: crds widgets.$NS.example.com
  expect: {both: changes}
a CRD of crds exists already:
  setup: k create -f crd.yaml; k wait --for condition=established -f crd.yaml
  crds: "@crd properties: {a: {type: integer}}"
  after: "@config c"
  flags: --install
  kinds: crds
  expect: {3: changes, 4: fails}
  error: 'conflict with "kubectl-create"'
  reason: spec.versions belongs to kubectl-create
a templated CRD with its first resource:
  after: |
    @crd
    @widget a: 1
  flags: --install
  expect: {both: fails}
  error: 'no matches for kind "Widget"'
  reason: its CRD is a template
again after an uninstall that kept history and a claim:
  before: |
    @config c
    @claim data | 1Gi | annotations: {helm.sh/resource-policy: keep}
  edit: helm uninstall app --keep-history
  flags: --install
  expect: {both: changes, 4.0.0..4.0.1: fails}
  error: managedFields must be nil
  reason: fails to adopt it
an object belongs to another release:
  setup: |
    mkdir -p other/templates; echo '{apiVersion: v2, name: other, version: 1.0.0}' > other/Chart.yaml
    echo '{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}' > other/templates/c.yaml; helm install other other
  before: "@config c"
  after: |
    @config c
    @config theirs
  expect: {both: fails}
  error: 'must equal "app": current value is "other"'
  reason: belongs to the release other
an object that was marked by hand is adopted:
  before: "@config c"
  edit: |
    k create cm theirs --from-literal=a=1; k label cm theirs app.kubernetes.io/managed-by=Helm
    k annotate cm theirs meta.helm.sh/release-name=app meta.helm.sh/release-namespace=$NS
  after: |
    @config c
    @config theirs | b: '1'
  expect: {both: changes}
an adoption changes only the marks:
  before: "@config c"
  edit: k create cm theirs --from-literal=a=1
  after: |
    @config c
    @config theirs | a: '1'
  flags: --take-ownership
  says: adopted into the release
  expect: {both: changes}
an adoption overwrites a field:
  setup: k create cm theirs --from-literal=a=1
  after: "@config theirs | a: '2'"
  flags: --install --take-ownership
  expect: {3: changes, 4: fails}
  error: {4: 'conflict with "kubectl-create"', 4.0.0..4.0.1: managedFields must be nil}
  reason: {4: data.a belongs to kubectl-create, 4.0.0..4.0.1: fails to adopt it}
an upgrade adopts a custom resource:
  setup: &widget |
    k create -f crd.yaml; k wait --for condition=established -f crd.yaml
    echo -e "---\n{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w}, spec: {a: 1}}" | k create -f -
  before: "@config c"
  after: |
    @config c
    @widget b: 2
  flags: --take-ownership
  kinds: widgets.$NS.example.com
  expect: {3: nothing, 4: changes}
an install adopts a custom resource:
  setup: *widget
  after: "@widget b: 2"
  flags: --install --take-ownership
  kinds: widgets.$NS.example.com
  expect: {both: changes, 3.17..3.18: nothing, 4.0.0..4.0.1: fails}
  error: managedFields must be nil
  reason: fails to adopt it
the same object twice:
  after: |
    @config c
    @config c
  flags: --install
  expect: {3: fails}
  error: '"c" already exists'
  reason: Helm cannot create it twice
the chart has the release's own namespace:
  no_namespace: true
  no_pipe: true
  after: "@object v1 | Namespace | name: $NS"
  flags: --install
  expect: {both: fails}
  error: "failed to create: namespaces"
  reason: does not exist
the chart and the flag both make the namespace:
  no_namespace: true
  no_pipe: true
  after: "@object v1 | Namespace | name: $NS"
  flags: --install --create-namespace
  kinds: namespaces
  expect: {3: fails, 4: changes}
  error: already exists
  reason: both --create-namespace and the chart create
lookup works beside a kind that the install brings:
  no_pipe: true
  setup: k create configmap found --from-literal=a=b
  crds: "@crd"
  after: |
    @widget a: 1
    {{- if lookup "v1" "ConfigMap" "$NS" "found" }}
    @config guarded
    {{- end }}
  kinds: crd widgets.$NS.example.com
  flags: --install --wait
  says: + ConfigMap guarded
  expect: {both: changes}
