// Package clustercache keeps the snapshot index current, on a standby too.
package clustercache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/controllers/internal/latest"
	"github.com/downrank/downrank/controllers/internal/policysource"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
)

const customOwnerRetry = time.Minute

// Cache is a manager.Runnable.
type Cache struct {
	cluster  *feed.Cluster
	index    *snapshot.Index
	policies policysource.Reporter
	// synced is closed when the index is whole.
	synced chan struct{}
	// policy is the one in force: the last good one, once the index holds all that it reads.
	policy latest.Value[policy.Policy]

	mutex sync.Mutex
	// readable has an entry for each custom kind of owner that is watched; false if listing it failed.
	readable map[schema.GroupKind]bool
}

// New returns a cache that fills the index once it is started.
func New(cluster *feed.Cluster, index *snapshot.Index, policies policysource.Reporter) *Cache {
	return &Cache{cluster: cluster, index: index, policies: policies, synced: make(chan struct{}), readable: map[schema.GroupKind]bool{}}
}

// Synced is closed when the index is whole.
func (c *Cache) Synced() <-chan struct{} { return c.synced }

// Policy returns the policy in force, and a channel that is closed when it is replaced.
func (c *Cache) Policy() (*policy.Policy, <-chan struct{}) { return c.policy.Get() }

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Cache) NeedLeaderElection() bool { return false }

// Ready is the readiness check.
func (c *Cache) Ready() error {
	select {
	case <-c.synced:
		return nil
	default:
		return errors.New("the caches have not synced")
	}
}

// Start implements manager.Runnable.
func (c *Cache) Start(ctx context.Context) error {
	// The policy comes first, since it says which annotations the pod records keep.
	if policysource.Await(ctx, c.policies.Source) == nil {
		return nil
	}
	others := append(c.cluster.Owners(c.index), c.cluster.Nodes(c.index), c.cluster.NamespaceLabels(c.index))
	defer feed.Start(ctx, others...)()

	converter, kept := snapshot.NewConverter(nil), sets.New[string]()
	version, err := c.cluster.Version(ctx)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Pods are counted as the newest scheduler counts them")
	}
	converter.UseVersion(version)
	stopPods := func() {}
	defer func() { stopPods() }()
	for first := true; ; first = false {
		state, replaced := c.policies.Source.Current()
		rules := state.Policy
		if first || rules != nil && !kept.HasAll(rules.PodAnnotations...) {
			if rules != nil {
				kept.Insert(rules.PodAnnotations...)
			}
			stopPods()
			pods := c.cluster.Pods(c.index, converter.Keeping(sets.List(kept)))
			stopPods = startStoppable(ctx, pods)
			if !feed.AwaitSync(ctx, slices.Concat(pods, others)...) {
				return nil
			}
		}
		if rules != c.policy.Load() {
			c.policy.Set(rules)
		}
		if first {
			logr.FromContextOrDiscard(ctx).Info("The caches have synced")
			close(c.synced)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-replaced:
		}
	}
}

func startStoppable(ctx context.Context, feeds []feed.Feed) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	wait := feed.Start(ctx, feeds...)
	return func() {
		cancel()
		wait()
	}
}

// ExpectsOwner reports whether owners of that kind will show in the index, and starts to watch a kind
// that is new. One that cannot be read is ranked all the same, from its pods alone.
func (c *Cache) ExpectsOwner(ctx context.Context, kind schema.GroupKind) bool {
	if snapshot.IsStandard(kind) {
		return true
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if _, watched := c.readable[kind]; !watched {
		c.readable[kind] = true
		go c.watchCustomOwner(ctx, kind)
	}
	return c.readable[kind]
}

func (c *Cache) watchCustomOwner(ctx context.Context, kind schema.GroupKind) {
	for {
		feeds, err := c.cluster.CustomOwners(c.index, kind)
		for i := 0; err == nil && i < len(feeds); i++ {
			err = feeds[i].Load(ctx, func(int) {})
		}
		// After any other fault the kind is still expected, so that its groups wait and no opt-out is missed.
		refused, retry := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err), time.Second
		if refused {
			retry = customOwnerRetry
		}
		c.mutex.Lock()
		news := refused && c.readable[kind]
		c.readable[kind] = !refused
		c.mutex.Unlock()
		if err == nil {
			feed.Start(ctx, feeds...)()
			return
		}
		if news && ctx.Err() == nil {
			c.policies.Warn(events.OwnerUnreadable, withoutOwner(kind)+": "+err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(retry):
		}
	}
}

func withoutOwner(kind schema.GroupKind) string {
	if kind == snapshot.Rollout {
		return "The profile annotation of a " + kind.String() + " is read from its ReplicaSets, where it stays after it is removed"
	}
	return "The pods of " + kind.String() + " are ranked without their owner's size and profile annotation"
}
