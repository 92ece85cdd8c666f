// Release builds what a release ships into dist/: with "dist" the archives, chart and manifests, and
// with "image" the container image.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

type release struct {
	version, image, out string
	architectures       []string
	// work is a scratch folder.
	work string
}

func main() {
	log.SetFlags(0)
	var r release
	flag.StringVar(&r.version, "version", "", "version, such as v1.2.3")
	flag.StringVar(&r.image, "image", "", "image repository")
	flag.StringVar(&r.out, "out", "dist", "output folder")
	architectures := flag.String("architectures", "amd64,arm64", "architectures to build for")
	flag.Parse()
	r.architectures = strings.Split(*architectures, ",")
	if err := r.run(context.Background(), flag.Arg(0)); err != nil {
		log.Fatal(err)
	}
}

func (r *release) run(ctx context.Context, target string) (err error) {
	if _, err := version.ParseSemantic(r.version); err != nil || !strings.HasPrefix(r.version, "v") {
		return fmt.Errorf("the version %q is not of the form v1.2.3", r.version)
	}
	build := map[string]func(context.Context) error{"dist": r.dist, "image": r.imageArchive}[target]
	if build == nil {
		return errors.New("name a target: dist or image")
	}
	if r.work, err = os.MkdirTemp("", "downrank-release-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.work)) }()
	if err := os.MkdirAll(r.out, 0o750); err != nil {
		return err
	}
	return build(ctx)
}

// binary returns a static build for the platform.
func (r *release) binary(ctx context.Context, system, architecture string) ([]byte, error) {
	log.Printf("Building for %s/%s", system, architecture)
	path := filepath.Join(r.work, "downrank")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w -X github.com/downrank/downrank/cli.version="+r.version, "-o", path, ".")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture), os.Stderr
	if err := build.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func (r *release) write(name string, content []byte) error {
	log.Print("Writing ", filepath.Join(r.out, name))
	return os.WriteFile(filepath.Join(r.out, name), content, 0o644)
}
