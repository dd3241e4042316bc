{{- $label := .Values.label }}
{{- if eq .Values.shape "lines" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: lines}
data:
  file: |
    {{- range until 25000 }}
    line {{ . }} of version {{ $label }} of this file
    {{- end }}
{{- else if eq .Values.shape "json" }}
apiVersion: v1
kind: ConfigMap
metadata: {name: json}
data:
  file: '[{{ range until 25000 }}{"panel":{{ . }},"title":"panel","v":{{ ternary $label 0 (eq 0 (mod . 100)) }}},{{ end }}{}]'
{{- else if eq .Values.shape "list" }}
apiVersion: v1
kind: PodTemplate
metadata: {name: list}
template:
  spec:
    containers:
      - name: main
        image: example.com/app:1
        env:
          {{- range until 5000 }}
          - {name: V{{ . }}, value: "{{ $label }}"}
          {{- end }}
{{- else if eq .Values.shape "namespaces" }}
{{- range until 200 }}
---
{apiVersion: v1, kind: Namespace, metadata: {name: tenant-{{ . }} }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: tenant, namespace: tenant-{{ . }} }, data: {v: "{{ $label }}"}}
{{- end }}
{{- end }}
