package main

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// archive returns an OCI archive of an image with no base.
func (b *build) archive(ctx context.Context, architectures []string) ([]byte, error) {
	platforms := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, architecture := range architectures {
		image, err := b.imageFor(ctx, architecture)
		if err != nil {
			return nil, err
		}
		platforms = mutate.AppendManifests(platforms, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	dir := filepath.Join(b.work, "layout")
	written, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	if err := written.AppendIndex(platforms, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": b.version, "io.containerd.image.name": b.image + ":" + b.version,
	})); err != nil {
		return nil, err
	}
	var entries []entry
	if err := fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err != nil || file.IsDir() {
			return err
		}
		content, err := os.ReadFile(filepath.Join(dir, name))
		entries = append(entries, entry{name, 0o644, content})
		return err
	}); err != nil {
		return nil, err
	}
	return tarOf(entries...)
}

func (b *build) imageFor(ctx context.Context, architecture string) (v1.Image, error) {
	entries, err := b.files(ctx, architecture)
	if err != nil {
		return nil, err
	}
	files, err := compressedTarOf(entries...)
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: b.config(),
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// config must agree with the Dockerfile, which a test checks.
func (b *build) config() v1.Config {
	return v1.Config{Entrypoint: []string{"/downrank"}, User: "65532:65532", Labels: map[string]string{
		"org.opencontainers.image.source": b.source, "org.opencontainers.image.version": b.version, "org.opencontainers.image.licenses": "Apache-2.0",
	}}
}
