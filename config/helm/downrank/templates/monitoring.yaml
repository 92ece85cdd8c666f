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
      tlsConfig: {{- toYaml .tlsConfig | nindent 8 }}
{{- $ownToken := ternary (toString .ownToken) "auto" (hasKey . "ownToken") }}
{{- if or (eq $ownToken "true") (and (eq $ownToken "auto") ($.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
{{- $scraper := printf "%s-scraper" $name }}
      authorization:
        credentials: {name: {{ $scraper }}, key: token}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $scraper }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: {{ $scraper }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- toYaml $labels | nindent 4 }}
  annotations: {kubernetes.io/service-account.name: {{ $scraper }}}
{{- if $.Values.rbac.create }}
{{- include "downrank.role" (dict "root" $ "name" (printf "%s-scraper" (include "downrank.uniqueName" $)) "accounts" (list (dict "namespace" $.Release.Namespace "name" $scraper)) "rules" "- {nonResourceURLs: [/metrics], verbs: [get]}") }}
{{- end }}
{{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
{{- end }}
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
