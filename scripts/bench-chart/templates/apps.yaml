{{- range $index := until (ternary (int .Values.apps) 0 (empty .Values.shape)) }}
{{- $name := printf "%s-%d" $.Release.Name $index }}
{{- $labels := dict "app.kubernetes.io/name" $name "app.kubernetes.io/instance" $.Release.Name "helm.sh/chart" (printf "bench-%v.0.0" $.Values.label) }}
{{- $metadata := dict "metadata" (dict "name" $name "labels" $labels) | toYaml }}
---
apiVersion: apps/v1
kind: Deployment
{{ $metadata }}
spec:
  replicas: 2
  selector:
    matchLabels:
      app: {{ $name }}
  template:
    metadata:
      labels:
        app: {{ $name }}
    spec:
      serviceAccountName: {{ $name }}
      containers:
        - name: main
          image: example.com/app:{{ ternary $.Values.tag 1 (eq $index 0) }}
          ports:
            - name: http
              containerPort: 8080
          envFrom:
            - secretRef:
                name: {{ $name }}
          env:
            {{- range until 12 }}
            - name: OPTION_{{ . }}
              value: "{{ . }}"
            {{- end }}
          resources:
            requests:
              cpu: 250m
              memory: 64Mi
          readinessProbe:
            tcpSocket:
              port: http
          volumeMounts:
            - name: config
              mountPath: /config
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
---
apiVersion: v1
kind: Service
{{ $metadata }}
spec:
  selector:
    app: {{ $name }}
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: v1
kind: ConfigMap
{{ $metadata }}
data:
  app.ini: |
    {{- range until 25 }}
    key{{ . }} = {{ $name }}
    {{- end }}
---
apiVersion: v1
kind: Secret
{{ $metadata }}
data:
  KEY: {{ sha1sum $name | trunc 20 | b64enc }}
---
apiVersion: v1
kind: ServiceAccount
{{ $metadata }}
{{- end }}
