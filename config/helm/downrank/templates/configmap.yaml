apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "downrank.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "downrank.labels" . | nindent 4 }}
data:
  policy.yaml: |
    apiVersion: downrank.dev/v1alpha1
    kind: RankingPolicy
    {{- omit .Values.policy "apiVersion" "kind" | toYaml | nindent 4 }}
