# What controllers routinely add to objects. It is not drift unless it overwrites a value that the chart sets.
# `controllers` in a user's .helmdrift.yaml has the same format, and adds to this list.
version: 1
controllers:
  # Whoever writes them
  - "*:metadata.finalizers"
  - "*:metadata.ownerReferences"
  - "*:webhooks[*].clientConfig.caBundle"
  - "APIService:spec.caBundle"
  - "CustomResourceDefinition:spec.conversion.webhook.clientConfig.caBundle"
  - "PersistentVolumeClaim:metadata.annotations[volume.kubernetes.io/*]"

  # Kubernetes itself, and distributions that run it as one program
  - manager: kube-controller-manager
  - manager: kube-scheduler
  - manager: kube-apiserver
  - manager: kubelet
  - manager: clusterrole-aggregation-controller
  - manager: cloud-controller-manager
  - manager: k3s
  - manager: kubelite
  - manager: csi-provisioner
  - manager: csi-resizer
  - manager: csi-attacher

  # Autoscalers
  - {manager: keda, match: "*:spec.replicas"}
  - {manager: keda, match: "*:metadata.labels[scaledobject.keda.sh/name]"}
  - {manager: cluster-proportional-autoscaler, match: "*:spec.replicas"}

  # Certificates
  - manager: cert-manager-*
  - manager: cainjector
  - manager: service-ca-operator

  # Networks and platforms
  - "Service:metadata.annotations[cloud.google.com/neg*]"
  - "Service:metadata.annotations[metallb.*/ip-allocated-from-pool]"
  - "Pod:metadata.annotations[cni.projectcalico.org/*]"
  - "Pod:metadata.annotations[k8s.v1.cni.cncf.io/*]"
  - "*:metadata.annotations[field.cattle.io/publicEndpoints]"
  - {manager: admissionsenforcer, match: "*:webhooks[*].namespaceSelector"}
  - {manager: pilot-discovery, match: "*:webhooks[*].failurePolicy"}
  - {manager: rollouts-controller, match: "Service"}
  - {manager: openshift*, match: "ServiceAccount"}
  - {manager: cluster-policy-controller, match: "Namespace"}
  - {manager: pod-security-admission-label-synchronization-controller, match: "Namespace"}
  - {manager: Reloader, match: "*:spec.template"}
