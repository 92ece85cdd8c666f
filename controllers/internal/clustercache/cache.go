// Package clustercache keeps the snapshot index current, on a standby too.
package clustercache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/downrank/downrank/controllers/internal/policysource"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/snapshot"
)

// Options configures the cache.
type Options struct {
	Cluster  *feed.Cluster
	Index    *snapshot.Index
	Policies policysource.Warner
	Clock    clock.Clock
}

// Cache is a manager.Runnable for every replica.
type Cache struct {
	Options
	synced chan struct{}
	// kept holds the annotations that all pod records have.
	kept atomic.Pointer[sets.Set[string]]
	// newKind wakes Start when a custom kind of owner is first asked for.
	newKind chan struct{}

	mutex sync.Mutex
	kinds map[schema.GroupKind]*customKind
}

// New returns a cache that fills the index once it is started.
func New(options Options) *Cache {
	return &Cache{Options: options, synced: make(chan struct{}), newKind: make(chan struct{}, 1), kinds: map[schema.GroupKind]*customKind{}}
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Cache) NeedLeaderElection() bool { return false }

// Synced is closed when the index is whole.
func (c *Cache) Synced() <-chan struct{} { return c.synced }

// Ready is the readiness check.
func (c *Cache) Ready() error {
	select {
	case <-c.synced:
		return nil
	default:
		return errors.New("the caches have not synced")
	}
}

// Start runs the feeds until the context ends, and waits for them.
func (c *Cache) Start(ctx context.Context) error {
	// The policy comes first, since it says which annotations the pod records keep.
	state := policysource.Await(ctx, c.Policies.Source)
	if state == nil {
		return nil
	}
	annotations := annotationsOf(state)
	converter := snapshot.NewConverter(sets.List(annotations))
	version, err := c.Cluster.Version(ctx)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Pods are counted as the newest scheduler counts them")
	}
	converter.UseVersion(version)

	outdatedRecord := make(chan struct{}, 1)
	feeds := slices.Concat(
		c.Cluster.Pods(c.Index, converter, func() { nudge(outdatedRecord) }),
		c.Cluster.Owners(c.Index),
		[]feed.Feed{c.Cluster.Nodes(c.Index), c.Cluster.NamespaceLabels(c.Index)},
	)
	waitForFeeds := feed.Start(ctx, feeds...)
	defer waitForFeeds()
	if !feed.AwaitSync(ctx, feeds...) {
		return nil
	}
	c.kept.Store(&annotations)
	logr.FromContextOrDiscard(ctx).Info("The caches have synced")
	close(c.synced)

	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { c.followAnnotations(ctx, converter, outdatedRecord) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.newKind:
		}
		for _, kind := range c.takeNewKinds() {
			running.Go(func() { c.watchCustomOwner(ctx, kind) })
		}
	}
}

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
