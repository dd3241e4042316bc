# One step of a deploy changes what a later one may do.
a hook repeats an env name:
  before: "@config c"
  after: |
    @config c
    @object apps/v1 | Deployment | name: hook, annotations: {helm.sh/hook: pre-upgrade} | spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, env: [{name: A}, {name: A}]}]}}}
  expect: {4: fails}
  error: duplicate entries
  reason: duplicate entries
only the sum exceeds a quota:
  before: "@config c"
  edit: |
    k create quota q --hard=services=1
    k patch quota q --subresource=status --type=merge -p '{"status":{"hard":{"services":"1"},"used":{"services":"0"}}}'
  after: |
    @config c
    @service a | ports: [{port: 80}]
    @service b | ports: [{port: 80}]
  expect: {both: fails}
  error: exceeded quota
  reason: quota
a quota refuses the release record:
  before: "@config c | a: one"
  edit: |
    k create quota q --hard=secrets=1
    k patch quota q --subresource=status --type=merge -p '{"status":{"hard":{"secrets":"1"},"used":{"secrets":"1"}}}'
  after: "@config c | a: two"
  expect: {both: fails}
  error: exceeded quota
  reason: exceeded quota
  estimate_misses: it does not try the release record
an object is a hook too:
  before: "@config other"
  after: |
    @config other
    @config c | a: hook | annotations: {helm.sh/hook: pre-upgrade}
    @config c | a: object
  expect: {3: fails, 3.22..4.0: changes}
  error: with the name "c" found
  reason: hook
two subcharts render one new object:
  before: "@config other"
  after: |
    @config other
    @config c
    @config c
  expect: {3: fails, 4: changes, 3.22..4.0: changes, 4.0.0..4.0.5: fails, 4.1..4.2: fails}
  error: '"c"'
  reason: Helm cannot create it twice
a class comes to allow expansion:
  before: |
    @object storage.k8s.io/v1 | StorageClass | name: $NS | provisioner: example.com/disk
    @object v1 | PersistentVolumeClaim | name: data | spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  edit: k patch pvc data --subresource=status --type=merge -p '{"status":{"phase":"Bound"}}'
  after: |
    @object storage.k8s.io/v1 | StorageClass | name: $NS | provisioner: example.com/disk, allowVolumeExpansion: true
    @object v1 | PersistentVolumeClaim | name: data | spec: {storageClassName: $NS, volumeName: $NS, accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
  kinds: storageclasses
  expect: {both: changes}
