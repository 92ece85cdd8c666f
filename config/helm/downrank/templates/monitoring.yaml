{{- $name := include "downrank.fullname" . }}
{{- $labels := include "downrank.labels" . | fromYaml }}
{{- if include "downrank.metrics" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "downrank.selectorLabels" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
{{- else if .Values.metrics.serviceMonitor.enabled }}
{{- fail "metrics.serviceMonitor needs metrics.enabled=true" }}
{{- end }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "downrank.selectorLabels" $ | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      interval: {{ quote .interval }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig: {{- toYaml .tlsConfig | nindent 8 }}
{{- end }}
{{- end }}
{{- if .Values.metrics.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- merge dict $labels .Values.metrics.prometheusRule.labels | toYaml | nindent 4 }}
{{- $rules := .Files.Get "files/alerts.yaml" }}
{{- /* Another scrape configuration may give the series other labels. */}}
{{- if .Values.metrics.serviceMonitor.enabled }}
{{- $rules = replace "absent(downrank_policy_valid)" (printf `absent(downrank_policy_valid{job="%s-metrics", namespace=%q})` $name .Release.Namespace) $rules }}
{{- end }}
spec: {{- $rules | nindent 2 }}
{{- end }}
{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace }}
  labels: {{- merge dict $labels .Values.metrics.dashboard.labels | toYaml | nindent 4 }}
data:
  downrank.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
