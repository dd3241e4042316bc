# A role that may only read. For exact answers, use `kubectl helmdrift rbac` instead; see permissions.md.
#
# Bind it to the account that runs helmdrift, with a RoleBinding in each namespace to check.
# A chart with cluster-scoped objects, and `audit -A`, need a ClusterRoleBinding.
# Remove the resources that your charts do not hold. Keep secrets: Helm stores its releases there.
#
# For a chart's custom resources, add a rule with the same verbs as the role's other rules:
#
#   - apiGroups: [monitoring.coreos.com]
#     resources: [prometheusrules, servicemonitors]
#     verbs: [get, list]
#
# `kubectl api-resources` lists the names. Do not write "*" for the resources: it also matches subresources, and
# `get` on pods/exec or nodes/proxy is a shell in any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmdrift-read-only
rules:
  - apiGroups: [""]
    resources: [configmaps, endpoints, limitranges, namespaces, persistentvolumeclaims, persistentvolumes, pods, podtemplates,
      replicationcontrollers, resourcequotas, secrets, serviceaccounts, services]
    verbs: [get, list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings, mutatingwebhookconfigurations,
      validatingadmissionpolicies, validatingadmissionpolicybindings, validatingwebhookconfigurations]
    verbs: [get, list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [certificates.k8s.io]
    resources: [clustertrustbundles]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [get, list]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [get, list]
  - apiGroups: [networking.k8s.io]
    resources: [ingressclasses, ingresses, networkpolicies, servicecidrs]
    verbs: [get, list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [get, list]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceclaimtemplates]
    verbs: [get, list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, storageclasses, volumeattributesclasses]
    verbs: [get, list]
  # For charts that `lookup` nodes.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
