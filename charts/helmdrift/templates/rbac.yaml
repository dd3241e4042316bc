{{- $kind := ternary "ClusterRole" "Role" .Values.allNamespaces }}
{{- $name := printf "helmdrift:%s:%s" .Release.Namespace .Release.Name | quote }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "helmdrift.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  labels: {{- include "helmdrift.labels" . | nindent 4 }}
rules:
  {{- range $group, $resources := .Values.rbac.resources }}
  {{- if has "*" $resources }}
  {{- fail "rbac.resources must name each resource: * also matches pods/exec, which is a shell in any pod" }}
  {{- end }}
  - apiGroups: [{{ ternary "" $group (eq $group "core") | quote }}]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  labels: {{- include "helmdrift.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
