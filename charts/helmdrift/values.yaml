image:
  # Required. The release workflow, or the project's Dockerfile, builds the image.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
imagePullSecrets: []

# With false, it watches and may read only its own namespace.
allNamespaces: true
# Only releases with these labels, as in `helm list`.
selector: ""
# The contents of a .helmdrift.yaml.
config: {}
# Where it listens. For pods with IPv6 addresses, use "[::]".
host: 0.0.0.0

rbac:
  # Resources by API group, which it may get, list and watch. Add those of your charts' custom resources.
  # Keep secrets: Helm stores its releases there.
  resources:
    core: [configmaps, endpoints, limitranges, namespaces, persistentvolumeclaims, persistentvolumes, pods,
      resourcequotas, secrets, serviceaccounts, services]
    admissionregistration.k8s.io: [mutatingwebhookconfigurations, validatingadmissionpolicies,
      validatingadmissionpolicybindings, validatingwebhookconfigurations]
    apiextensions.k8s.io: [customresourcedefinitions]
    apiregistration.k8s.io: [apiservices]
    apps: [daemonsets, deployments, replicasets, statefulsets]
    autoscaling: [horizontalpodautoscalers]
    batch: [cronjobs, jobs]
    monitoring.coreos.com: [podmonitors, prometheusrules, servicemonitors]
    networking.k8s.io: [ingressclasses, ingresses, networkpolicies]
    policy: [poddisruptionbudgets]
    rbac.authorization.k8s.io: [clusterrolebindings, clusterroles, rolebindings, roles]
    scheduling.k8s.io: [priorityclasses]
    storage.k8s.io: [csidrivers, storageclasses]

# A PodMonitor, and a PrometheusRule with alerts.yaml. They need the Prometheus Operator.
monitoring:
  enabled: false
  # Those by which your Prometheus selects them.
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
resources:
  requests: {cpu: 10m, memory: 128Mi}
  limits: {memory: 512Mi}
