{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicas) 1) }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "downrank.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "downrank.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "downrank.selectorLabels" . | nindent 6 }}
{{- end }}
