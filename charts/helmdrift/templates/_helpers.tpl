{{- define "helmdrift.labels" -}}
app.kubernetes.io/name: helmdrift
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
