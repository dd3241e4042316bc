# A valid object of each resource that the account of `rbac` may send dry runs for, by the resource's name.
# Only a valid object gets as far as the admission policy. Each is named `sample` unless it says otherwise.
configmaps: {apiVersion: v1, kind: ConfigMap}
endpoints: {apiVersion: v1, kind: Endpoints, metadata: {name: other}}
events: {apiVersion: v1, kind: Event, involvedObject: {kind: Pod, name: a, namespace: $NS}}
limitranges: {apiVersion: v1, kind: LimitRange}
namespaces: {apiVersion: v1, kind: Namespace}
nodes: {apiVersion: v1, kind: Node}
persistentvolumeclaims: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}}
persistentvolumes: {apiVersion: v1, kind: PersistentVolume, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1}, hostPath: {path: /a}}}
pods: {apiVersion: v1, kind: Pod, spec: {containers: [{name: a, image: a}]}}
podtemplates: {apiVersion: v1, kind: PodTemplate, template: &pod {metadata: {labels: {a: a}}, spec: {containers: [{name: a, image: a}]}}}
replicationcontrollers: {apiVersion: v1, kind: ReplicationController, spec: {template: *pod}}
resourcequotas: {apiVersion: v1, kind: ResourceQuota}
secrets: {apiVersion: v1, kind: Secret}
serviceaccounts: {apiVersion: v1, kind: ServiceAccount}
services: {apiVersion: v1, kind: Service, spec: {type: NodePort, ports: [{port: 80}]}}
customresourcedefinitions.apiextensions.k8s.io:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata: {name: samples.example.com}
  spec: {group: example.com, scope: Cluster, names: {kind: Sample, plural: samples}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}
apiservices.apiregistration.k8s.io: {apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.org}, spec: {group: example.org, version: v1, groupPriorityMinimum: 1, versionPriority: 1}}
controllerrevisions.apps: {apiVersion: apps/v1, kind: ControllerRevision, revision: 1, data: {a: a}}
daemonsets.apps: {apiVersion: apps/v1, kind: DaemonSet, spec: &workload {selector: {matchLabels: {a: a}}, template: *pod}}
deployments.apps: {apiVersion: apps/v1, kind: Deployment, spec: *workload}
replicasets.apps: {apiVersion: apps/v1, kind: ReplicaSet, spec: *workload}
statefulsets.apps: {apiVersion: apps/v1, kind: StatefulSet, spec: *workload}
horizontalpodautoscalers.autoscaling: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {maxReplicas: 1, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}}
jobs.batch: {apiVersion: batch/v1, kind: Job, spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
cronjobs.batch: {apiVersion: batch/v1, kind: CronJob, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
leases.coordination.k8s.io: {apiVersion: coordination.k8s.io/v1, kind: Lease}
endpointslices.discovery.k8s.io: {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4}
events.events.k8s.io:
  apiVersion: events.k8s.io/v1
  kind: Event
  metadata: {name: other}
  regarding: {kind: Pod, name: a, namespace: $NS}
  eventTime: "2020-01-01T00:00:00.000000Z"
  type: Normal
  action: a
  reason: a
  reportingController: a
  reportingInstance: a
flowschemas.flowcontrol.apiserver.k8s.io: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: FlowSchema, spec: {priorityLevelConfiguration: {name: catch-all}}}
prioritylevelconfigurations.flowcontrol.apiserver.k8s.io: {apiVersion: flowcontrol.apiserver.k8s.io/v1, kind: PriorityLevelConfiguration, spec: {type: Limited, limited: {limitResponse: {type: Reject}}}}
ingressclasses.networking.k8s.io: {apiVersion: networking.k8s.io/v1, kind: IngressClass, spec: {controller: example.com/a}}
ingresses.networking.k8s.io: {apiVersion: networking.k8s.io/v1, kind: Ingress, spec: {rules: [{host: example.com}]}}
ipaddresses.networking.k8s.io: {apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 127.97.0.1}, spec: {parentRef: {resource: pods, name: a}}}
networkpolicies.networking.k8s.io: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {podSelector: {}}}
servicecidrs.networking.k8s.io: {apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, spec: {cidrs: [127.98.0.0/24]}}
runtimeclasses.node.k8s.io: {apiVersion: node.k8s.io/v1, kind: RuntimeClass, handler: a}
poddisruptionbudgets.policy: {apiVersion: policy/v1, kind: PodDisruptionBudget}
# These four grant more than the account has.
clusterroles.rbac.authorization.k8s.io: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: &rules [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]}
roles.rbac.authorization.k8s.io: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, rules: *rules}
clusterrolebindings.rbac.authorization.k8s.io: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, roleRef: &admin {kind: ClusterRole, name: cluster-admin}}
rolebindings.rbac.authorization.k8s.io: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, roleRef: *admin}
deviceclasses.resource.k8s.io: {apiVersion: resource.k8s.io/v1, kind: DeviceClass, spec: {}}
devicetaintrules.resource.k8s.io: {apiVersion: resource.k8s.io/v1, kind: DeviceTaintRule, spec: {taint: {key: a, effect: NoSchedule}}}
resourceclaims.resource.k8s.io: {apiVersion: resource.k8s.io/v1, kind: ResourceClaim, spec: {}}
resourceclaimtemplates.resource.k8s.io: {apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, spec: {spec: {}}}
resourceslices.resource.k8s.io: {apiVersion: resource.k8s.io/v1, kind: ResourceSlice, spec: {driver: example.com, allNodes: true, pool: {name: a, generation: 1, resourceSliceCount: 1}}}
priorityclasses.scheduling.k8s.io: {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, value: 1}
csidrivers.storage.k8s.io: {apiVersion: storage.k8s.io/v1, kind: CSIDriver, spec: {}}
csinodes.storage.k8s.io: {apiVersion: storage.k8s.io/v1, kind: CSINode, spec: {drivers: []}}
csistoragecapacities.storage.k8s.io: {apiVersion: storage.k8s.io/v1, kind: CSIStorageCapacity, storageClassName: a}
storageclasses.storage.k8s.io: {apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: a}
volumeattachments.storage.k8s.io: {apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, spec: {attacher: a, nodeName: a, source: {persistentVolumeName: a}}}
volumeattributesclasses.storage.k8s.io: {apiVersion: storage.k8s.io/v1, kind: VolumeAttributesClass, driverName: a, parameters: {a: a}}
storageversionmigrations.storagemigration.k8s.io: {apiVersion: storagemigration.k8s.io/v1, kind: StorageVersionMigration, spec: {resource: {group: apps, resource: deployments}}}
widgets.$NS.example.com: {apiVersion: $NS.example.com/v1, kind: Widget}
