# Bind one of these roles to the account that runs helmdrift, with a RoleBinding in each namespace to check.
# A chart with cluster-scoped objects, and `audit -A`, need a ClusterRoleBinding.
# Narrow apiGroups and resources to what your charts hold. Keep secrets: Helm stores its releases there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmdrift-read-only
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list]
---
# RBAC cannot tell a dry run from a write, so whoever holds this role can also write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: helmdrift-exact
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, patch, create]
