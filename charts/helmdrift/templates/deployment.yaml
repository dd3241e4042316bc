{{- $config := merge (deepCopy .Values.config) (dict "version" 1) | toYaml }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "helmdrift.labels" . | nindent 4 }}
data:
  helmdrift.yaml: {{ quote $config }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "helmdrift.labels" . | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "helmdrift.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "helmdrift.labels" . | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (sha256sum $config)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      {{- range $key := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: helmdrift
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          args:
            - watch
            - --output=json
            - {{ print "--listen=" .Values.host ":9090" | quote }}
            - --config=/etc/helmdrift/helmdrift.yaml
            - {{ ternary "--all-namespaces" (print "--namespace=" .Release.Namespace) .Values.allNamespaces }}
            {{- with .Values.selector }}
            - {{ print "--selector=" . | quote }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/helmdrift, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ .Release.Name | quote }}}
