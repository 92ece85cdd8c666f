{{- if .Values.crd.install }}
{{ .Files.Get "files/podgroupcosts.yaml" }}
{{ .Files.Get "files/rankingprofiles.yaml" }}
{{- end }}
