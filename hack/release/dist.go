package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/downrank/downrank/internal/testenv/programs"
)

const home = "https://github.com/downrank/downrank"

const krewHead = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: downrank
spec:
  version: %s
  homepage: %s
  shortDescription: Show which pods a scale-down will delete
  description: |
    Shows each workload's deletion order with its reasons, beside that of stock
    Kubernetes, and drains nodes by priority and pod deletion cost.
  platforms:
`

const krewPlatform = `    - selector:
        matchLabels: {os: %s, arch: %s}
      uri: %s/releases/download/%s/%s
      sha256: "%x"
      bin: downrank
`

func (r *release) dist(ctx context.Context) error {
	files := map[string][]byte{}
	if err := errors.Join(r.addManifests(ctx, files), r.addArchives(ctx, files)); err != nil {
		return err
	}
	var checksums []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := r.write(name, files[name]); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	return r.write("checksums.txt", checksums)
}

func (r *release) addArchives(ctx context.Context, files map[string][]byte) error {
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	krew := fmt.Appendf(nil, krewHead, r.version, home)
	for _, system := range []string{"linux", "darwin"} {
		for _, architecture := range r.architectures {
			binary, err := r.binary(ctx, system, architecture)
			if err != nil {
				return err
			}
			name := fmt.Sprintf("downrank_%s_%s_%s.tar.gz", r.version, system, architecture)
			if files[name], err = compressedTarOf(entry{"downrank", 0o755, binary}, entry{"LICENSE", 0o644, licence}); err != nil {
				return err
			}
			krew = fmt.Appendf(krew, krewPlatform, system, architecture, home, r.version, name, sha256.Sum256(files[name]))
		}
	}
	files["krew-downrank.yaml"] = krew
	return nil
}

func (r *release) addManifests(ctx context.Context, files map[string][]byte) error {
	helm, err := programs.Tool(ctx, "helm")
	if err != nil {
		return err
	}
	chart, chartVersion := filepath.Join(r.work, "downrank-chart"), strings.TrimPrefix(r.version, "v")
	if err := os.CopyFS(chart, os.DirFS("config/helm/downrank")); err != nil {
		return err
	}
	values, err := os.ReadFile(filepath.Join(chart, "values.yaml"))
	if err != nil {
		return err
	}
	values = bytes.Replace(values, []byte("repository: ghcr.io/downrank/downrank"), []byte("repository: "+r.image), 1)
	if err := os.WriteFile(filepath.Join(chart, "values.yaml"), values, 0o600); err != nil {
		return err
	}
	if _, err := programs.Output(ctx, r.work, helm, "package", chart, "--version", chartVersion, "--app-version", r.version); err != nil {
		return err
	}
	packaged := "downrank-" + chartVersion + ".tgz"
	manifests, renderErr := programs.Output(ctx, r.work, helm, "template", "downrank", packaged, "--namespace", "downrank-system", "--kubeconfig", os.DevNull)
	namespace, readErr := os.ReadFile("config/default/namespace.yaml")
	files["install.yaml"] = append(namespace, manifests...)
	files[packaged], err = os.ReadFile(filepath.Join(r.work, packaged))
	return errors.Join(renderErr, readErr, err)
}
