apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:{{ .Values.tag }}
          envFrom:
            - secretRef: {name: web}
          resources:
            requests: {cpu: 0.5, memory: 1024Mi}
---
apiVersion: v1
kind: Secret
metadata:
  name: web
stringData:
  PASSWORD: {{ .Values.password | quote }}
---
apiVersion: v1
kind: Service
metadata:
  name: metrics
spec:
  selector: {app: web}
  ports:
    - port: 9090
{{- if .Values.cache }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cache
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
{{- end }}
