zero values, nulls and normalized values are no change:
  before: &noisy |
    @web tty: false, args: [], resources: {limits: {cpu: 0.5, memory: 1024Mi}}, ports: [{containerPort: 80}], env: [{name: A, value: ""}] | hostNetwork: false, securityContext: {}, tolerations: [], affinity: null | minReadySeconds: 0
    @db - | - | volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1000M}} }}]
    @service web | clusterIP: "", type: NodePort, ports: [{port: 80, nodePort: null}] | labels: {empty: null}
    @secret s | stringData: {a: b}, data: {c: ""}
    @object policy/v1 | PodDisruptionBudget | name: web | spec: {minAvailable: 1, selector: {matchLabels: {app: web}} }
    @object networking.k8s.io/v1 | NetworkPolicy | name: web | spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}
    @object rbac.authorization.k8s.io/v1 | ClusterRole | name: $NS, namespace: ignored | rules: []
  kinds: pdb,networkpolicies,clusterroles
  expect: {both: nothing}
a volume changes its source:
  before: "@web - | volumes: [{name: v, emptyDir: {sizeLimit: 1Gi}}]"
  after: "@web - | volumes: [{name: v, configMap: {name: c}}]"
  expect: {both: changes}
a field is set to null:
  before: "@web args: [a], resources: {limits: {cpu: 1}} | nodeSelector: {a: b}"
  after: "@web args: null, resources: null | nodeSelector: null"
  expect: {both: changes}
a list is emptied:
  before: "@web env: [{name: A, value: a}], args: [a]"
  after: "@web env: [], args: []"
  expect: {both: changes}
an env var goes from a value to a reference:
  before: "@web env: [{name: A, value: a}]"
  after: "@web env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}} }]"
  expect: {both: changes}
a container is renamed:
  before: "@web name: old"
  after: "@web name: new"
  says: restarts its pods
  expect: {both: changes}
finalizers change:
  before: "@config c | - | finalizers: [example.com/b, example.com/a]"
  after: "@config c | - | finalizers: [example.com/c, example.com/b]"
  expect: {both: changes}
a budget's selector loses a label:
  before: "@object policy/v1 | PodDisruptionBudget | name: p | spec: {minAvailable: 1, selector: {matchLabels: {a: b, c: d}} }"
  after: "@object policy/v1 | PodDisruptionBudget | name: p | spec: {maxUnavailable: 1, selector: {matchLabels: {a: b}} }"
  kinds: pdb
  expect: {both: changes}
a node port service becomes internal:
  before: "@service web | type: NodePort, ports: [{port: 80}]"
  after: "@service web | type: ClusterIP, ports: [{port: 80}]"
  expect: {both: changes}
Helm 3 loses one of two ports with one number:
  before: "@web ports: [{name: t, containerPort: 53}]"
  after: "@web ports: [{name: t, containerPort: 53}, {name: u, containerPort: 53, protocol: UDP}], image: 'web:2'"
  says: "[containerPort=53,protocol=TCP] is in the chart, but Helm's patch loses it"
  expect: {3: changes}
dropping one of two env vars of one name drops both:
  before: "@web env: [{name: A, value: '1'}, {name: A, value: '2'}, {name: B}]"
  after: "@web env: [{name: A, value: '1'}, {name: B}]"
  expect: {3: changes}
a key lingers in a Secret:
  before: "@secret s | stringData: {a: x, b: z}"
  after: "@secret s | stringData: {a: x}"
  says: data.b stays
  expect: {both: nothing}
a Secret moves from data to stringData:
  before: "@secret s | data: {a: eA==, b: eA==}"
  after: "@secret s | stringData: {a: x}"
  expect: {both: changes}
the only object is renamed:
  before: "@config old"
  after: "@config new"
  expect: {both: changes}
an object gains its namespace in writing:
  before: "@config c | a: b"
  after: "@config c | a: b | namespace: $NS"
  expect: {both: nothing}
the live keep annotation counts and the stored one does not:
  before: |
    @config stays
    @config marked-by-hand
    @config unmarked-by-hand | - | annotations: {helm.sh/resource-policy: keep}
  edit: k annotate cm marked-by-hand helm.sh/resource-policy=keep; k annotate cm unmarked-by-hand helm.sh/resource-policy-
  after: "@config stays"
  says: leaves the release, stays in the cluster
  expect: {both: "changes -:reverted kubectl-annotate:kept"}
a version is raised:
  before: "@object autoscaling/v1 | HorizontalPodAutoscaler | name: h | spec: {scaleTargetRef: {kind: Deployment, name: w, apiVersion: apps/v1}, maxReplicas: 3, targetCPUUtilizationPercentage: 50}"
  after: "@object autoscaling/v2 | HorizontalPodAutoscaler | name: h | spec: {scaleTargetRef: {kind: Deployment, name: w, apiVersion: apps/v1}, maxReplicas: 3, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}} }]}"
  kinds: hpa
  expect: {both: changes}
a custom resource drops a field and changes a list:
  crds: "@crd"
  before: "@widget a: 1, b: {c: 1, d: 1}, list: [{name: x}, {name: z}]"
  after: "@widget b: {c: 1.0}, list: [{name: z}], e: null"
  kinds: widgets.$NS.example.com
  expect: {both: changes}
Helm 3 rounds a large integer:
  crds: "@crd"
  before: "@widget id: 1"
  after: "@widget id: 1234567890123456789"
  kinds: widgets.$NS.example.com
  expect: {both: changes}
Helm 4 keeps a large integer in a client-side patch:
  crds: "@crd"
  install_with: 3
  before: "@widget id: 1"
  after: "@widget id: 1234567890123456789"
  kinds: widgets.$NS.example.com
  expect: {4: changes}
a templated CRD gains the field that its resource uses:
  before: "@crd properties: {a: {type: integer}}"
  edit: |
    k wait --for condition=established crd/widgets.$NS.example.com
    printf -- '---\n{apiVersion: %s.example.com/v1, kind: Widget, metadata: {name: w}, spec: {a: 1}}\n' $NS >> chart/templates/all.yaml
    helm upgrade app chart
  after: |
    @crd properties: {a: {type: integer}, b: {type: integer}}
    @config pause-1
    @service pause-2 | ports: [{port: 80}]
    @web
    @db
    @widget a: 1, b: 2
  kinds: crds widgets.$NS.example.com
  says: an earlier step changes its CRD
  expect: {both: changes}
an upgrade never applies crds:
  crds: "@crd properties: {a: {type: integer}}"
  before: "@config c"
  edit: sed -i.old s/integer/string/ chart/crds/all.yaml; rm chart/crds/*.old
  kinds: crds
  says: an upgrade never applies crds/
  expect: {both: nothing}
a changed hook counts:
  before: |
    @config c
    @config hook | a: '1' | annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}
  after: |
    @config c
    @config hook | a: '2' | annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}
  says: "ConfigMap hook (hook: pre-install, pre-upgrade)"
  expect: {both: changes}
a hook that ends in a block of text is unchanged:
  before: |
    @config c
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: hook, annotations: {helm.sh/hook: post-upgrade}}
    data:
      script: |
        run
  expect: {both: nothing}
a retry after a failed upgrade starts from the deployed revision:
  before: "@config c | a: '1', b: '1'"
  edit: |
    printf '{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: "2"}}\n---\n{apiVersion: v1, kind: Service, metadata: {name: bad}}' > chart/templates/all.yaml
    ! helm upgrade app chart
  after: "@config c | a: '1', b: '1'"
  says: the last is failed
  expect: {both: changes}
an object that a failed upgrade left behind is taken up again:
  before: "@config c"
  edit: |
    printf '{apiVersion: v1, kind: ConfigMap, metadata: {name: new}, data: {a: x, b: x}}\n---\n{apiVersion: v1, kind: Service, metadata: {name: bad}}' > chart/templates/more.yaml
    ! helm upgrade app chart; rm chart/templates/more.yaml
  after: |
    @config c
    @config new | a: z
  expect: {both: changes, 4.0.0..4.0.1: fails}
  error: conflict with "helm"
  reason: data.a belongs to helm
what a failed install never made is no drift:
  setup: |
    printf '{apiVersion: v1, kind: Service, metadata: {name: web}}' > chart/templates/all.yaml
    ! helm install app chart
  after: "@service web | ports: [{port: 80}]"
  expect: {both: changes}
the same object twice:
  before: "@config c | a: '1'"
  after: |
    @config c | a: '2'
    @config c | a: '2'
  says: it is in the input twice
  expect: {both: changes}
a line separator stays in its text:
  before: "@config c | a: b"
  after: '@config c | a: "x \u2028 z"'
  expect: {both: changes}
a node port moves to a later service:
  before: "@service a | type: NodePort, ports: [{port: 80, nodePort: 30007}]"
  after: |
    @service a | ports: [{port: 80}], type: ClusterIP
    @service b | type: NodePort, ports: [{port: 80, nodePort: 30007}]
  says: an earlier step frees its node port
  expect: {3: changes}
a label that named the release changes:
  before: "@config c | - | labels: {app.kubernetes.io/instance: app}"
  after: "@config c | - | labels: {app.kubernetes.io/instance: app-web}"
  expect: {both: changes}
the manifest ends in blank lines that count:
  before: "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: |+\n    text\n\n\n"
  expect: {both: nothing}
immutable fields are spelt otherwise:
  before: |
    @db - | - | podManagementPolicy: OrderedReady, volumeClaimTemplates: [{metadata: {name: d}, spec: {volumeMode: Filesystem, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }}]
    @secret s | type: Opaque
    @object batch/v1 | Job | name: j | spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]} } }
  after: |
    @db image: 'web:2' | - | volumeClaimTemplates: [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: d, annotations: {}}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}} }}]
    @secret s | stringData: {a: b}
    @object batch/v1 | Job | name: j, labels: {a: b} | spec: {template: {spec: {restartPolicy: Never, hostPID: false, containers: [{name: a, image: a, env: []}]} } }
  kinds: jobs
  expect: {both: changes}
a claim without a class gets one:
  before: "@claim data | 1Gi"
  after: "@object v1 | PersistentVolumeClaim | name: data | spec: {storageClassName: a, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}} }"
  expect: {both: changes}
