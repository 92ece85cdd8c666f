{{- if .Values.crd.install }}
{{ .Files.Get "files/podgroupcosts.yaml" }}
{{- end }}
