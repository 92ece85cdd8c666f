// Package dump reads cluster objects from files, in the forms that people and their tools save them.
package dump

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/clock"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
)

// Command makes a good file.
const Command = "kubectl get nodes,namespaces,pods,replicasets,replicationcontrollers,deployments,hpa --all-namespaces -o json"

// The limits on a file. A dump of 150,000 pods takes about 2 GiB, and no object in etcd more than 2 MiB.
const (
	maxFileSize   = 32 << 30
	maxObjectSize = 32 << 20
	maxDepth      = 200
)

// Dump is what a set of files holds.
type Dump struct {
	Index *snapshot.Index
	// ConfigMaps have no values but that of a policy.
	ConfigMaps      map[types.NamespacedName]*corev1.ConfigMap
	RankingProfiles map[types.NamespacedName]*policy.Submitted

	converter   *snapshot.Converter
	autoscalers []*snapshot.Autoscaler
	leases      map[string][]coordinationv1.Lease
	podMetrics  map[string][]metricsv1beta1.PodMetrics
	pods, nodes int
	newest      time.Time
	// version is the newest kubelet's, and the control plane is no older. It is nil if no node states one.
	version  *version.Version
	progress func(pods int)
}

// Load reads files, folders, and "-" for standard input. Progress is called with the pods read so far.
func Load(paths []string, stdin io.Reader, progress func(pods int)) (*Dump, error) {
	d := &Dump{
		Index: snapshot.NewIndex(clock.RealClock{}), converter: snapshot.NewWholeConverter(), progress: progress,
		ConfigMaps: map[types.NamespacedName]*corev1.ConfigMap{}, RankingProfiles: map[types.NamespacedName]*policy.Submitted{},
		leases: map[string][]coordinationv1.Lease{}, podMetrics: map[string][]metricsv1beta1.PodMetrics{},
	}
	names := make([]string, len(paths))
	for i, path := range paths {
		var err error
		names[i] = path
		if path == "-" {
			names[i] = "standard input"
			err = d.read(names[i], stdin)
		} else {
			err = d.readPath(path)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case d.pods == 0:
		return nil, advise(strings.Join(names, ", "), errors.New("holds no pods"))
	case d.nodes == 0:
		return nil, advise(strings.Join(names, ", "), errors.New("holds no nodes, so zones and taints are unknown"))
	}
	d.converter.UseVersion(d.version)
	d.Index.InferOwners()
	d.Index.SetAutoscalers(d.autoscalers)
	return d, nil
}

func advise(name string, err error) error {
	return fmt.Errorf("%s: %w. Make a good file with: %s", name, err, Command)
}

func (d *Dump) readPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		return d.readFile(path)
	}
	return fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))):
			return nil
		}
		return d.readFile(filepath.Join(path, name))
	})
}

func (d *Dump) readFile(path string) error {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxFileSize {
		return fmt.Errorf("%s: %w", path, errFileTooLarge)
	}
	return d.read(path, file)
}

var errFileTooLarge = fmt.Errorf("is larger than the limit of %d GiB", maxFileSize>>30)

func (d *Dump) read(name string, source io.Reader) error {
	limited := &io.LimitedReader{R: source, N: maxFileSize}
	buffered := bufio.NewReaderSize(text.UTF8(limited), 64<<10)
	head, _ := buffered.Peek(4096)
	var err error
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return fmt.Errorf("%s: is compressed; unpack it, or pipe it through gunzip into -f -", name)
	case looksLikeJSON(head):
		err = d.readJSON(buffered)
	default:
		err = d.readYAML(buffered)
	}
	if limited.N == 0 {
		return fmt.Errorf("%s: %w", name, errFileTooLarge)
	}
	if err != nil {
		return advise(name, err)
	}
	return nil
}

// looksLikeJSON tells JSON from YAML in flow style by its quoted keys.
func looksLikeJSON(head []byte) bool {
	rest := bytes.TrimLeft(head, "[{ \t\r\n")
	return bytes.ContainsAny(head[:len(head)-len(rest)], "[{") && (len(rest) == 0 || rest[0] == '"')
}

// PodsOnUnknownNodes counts the active pods whose node is not in the dump.
func (d *Dump) PodsOnUnknownNodes() (pods int) {
	occupancies := d.Index.Occupancies()
	for _, node := range d.Index.Nodes() {
		delete(occupancies, node.Name)
	}
	for _, occupancy := range occupancies {
		pods += occupancy.Pods
	}
	return pods
}

// Taken is the newest time that the objects mention, and so about when the files were made.
func (d *Dump) Taken() time.Time { return d.newest }

func (d *Dump) noteTime(mentioned time.Time) {
	if mentioned.After(d.newest) {
		d.newest = mentioned
	}
}

// Leases returns a namespace's Leases.
func (d *Dump) Leases(_ context.Context, namespace string) ([]coordinationv1.Lease, error) {
	if len(d.leases) == 0 {
		return nil, errors.New("the input holds no Leases")
	}
	return d.leases[namespace], nil
}

// PodMetrics returns a namespace's resource usage.
func (d *Dump) PodMetrics(_ context.Context, namespace string) ([]metricsv1beta1.PodMetrics, error) {
	if len(d.podMetrics) == 0 {
		return nil, errors.New("the input holds no PodMetrics")
	}
	return d.podMetrics[namespace], nil
}
