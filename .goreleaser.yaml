# "make dist" runs this as a snapshot, so that it needs no tag and publishes nothing.
version: 2
project_name: downrank
dist: bin/goreleaser
release: {disable: true}
snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'
builds:
  - goos: [linux, darwin]
    goarch: [amd64, arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X github.com/downrank/downrank/cli.version={{ .Env.VERSION }}"]
    mod_timestamp: "0"
archives:
  - name_template: "downrank_{{ .Env.VERSION }}_{{ .Os }}_{{ .Arch }}"
    builds_info: &repeatable {owner: root, group: root, mtime: "1970-01-01T00:00:00Z"}
    files: [{src: LICENSE, info: *repeatable}]
# They must cover the manifests too, so "make dist" writes them.
checksum: {disable: true}
krews:
  - name: downrank
    repository: {owner: kubernetes-sigs, name: krew-index}
    skip_upload: true
    homepage: "{{ .Env.SOURCE }}"
    url_template: "{{ .Env.SOURCE }}/releases/download/{{ .Env.VERSION }}/{{ .ArtifactName }}"
    short_description: Show which pods a scale-down will delete
    description: >-
      Shows each workload's deletion order with its reasons, beside that of stock
      Kubernetes, and drains nodes by priority and pod deletion cost.
