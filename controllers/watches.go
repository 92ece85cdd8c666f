package controllers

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

	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
)

const customOwnerRetry = time.Minute

// watches keeps the index current, on a standby too.
type watches struct {
	cluster  *feed.Cluster
	index    *snapshot.Index
	policies *policySource
	// synced is closed when the index is whole.
	synced chan struct{}
	// policy is the one in force: the last good one, once the index holds all that it reads.
	policy latest[policy.Policy]

	mutex sync.Mutex
	// readable has an entry for each custom kind of owner that is watched; false if listing it failed.
	readable map[schema.GroupKind]bool
}

func (*watches) NeedLeaderElection() bool { return false }

func (w *watches) ready() error {
	select {
	case <-w.synced:
		return nil
	default:
		return errors.New("the caches have not synced")
	}
}

// Start implements manager.Runnable.
func (w *watches) Start(ctx context.Context) error {
	// The policy comes first, since it says which annotations the pod records keep.
	if !w.policies.start(ctx) {
		return nil
	}
	others := append(w.cluster.Owners(w.index), w.cluster.Nodes(w.index), w.cluster.NamespaceLabels(w.index))
	defer feed.Start(ctx, others...)()

	converter, kept := snapshot.NewConverter(nil), sets.New[string]()
	version, err := w.cluster.Version(ctx)
	if err != nil {
		logr.FromContextOrDiscard(ctx).Error(err, "Pods are counted as the newest scheduler counts them")
	}
	converter.UseVersion(version)
	stopPods := func() {}
	defer func() { stopPods() }()
	for first := true; ; first = false {
		rules, replaced := w.policies.good.get()
		if first || rules != nil && !kept.HasAll(rules.PodAnnotations...) {
			if rules != nil {
				kept.Insert(rules.PodAnnotations...)
			}
			stopPods()
			pods := w.cluster.Pods(w.index, converter.Keeping(sets.List(kept)))
			stopPods = startStoppable(ctx, pods)
			if !feed.AwaitSync(ctx, slices.Concat(pods, others)...) {
				return nil
			}
		}
		w.policy.set(rules)
		if first {
			logr.FromContextOrDiscard(ctx).Info("The caches have synced")
			close(w.synced)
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

// expectsOwner reports whether owners of that kind will show in the index, and starts to watch a kind
// that is new. One that cannot be read is ranked all the same, from its pods alone.
func (w *watches) expectsOwner(ctx context.Context, kind schema.GroupKind) bool {
	if snapshot.IsStandard(kind) {
		return true
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if _, watched := w.readable[kind]; !watched {
		w.readable[kind] = true
		go w.watchCustomOwner(ctx, kind)
	}
	return w.readable[kind]
}

func (w *watches) watchCustomOwner(ctx context.Context, kind schema.GroupKind) {
	for {
		feeds, err := w.cluster.CustomOwners(w.index, kind)
		for i := 0; err == nil && i < len(feeds); i++ {
			err = feeds[i].Load(ctx, func(int) {})
		}
		// After any other fault the kind is still expected, so that its groups wait and no opt-out is missed.
		refused, retry := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err), time.Second
		if refused {
			retry = customOwnerRetry
		}
		w.mutex.Lock()
		news := refused && w.readable[kind]
		w.readable[kind] = !refused
		w.mutex.Unlock()
		if err == nil {
			feed.Start(ctx, feeds...)()
			return
		}
		if news && ctx.Err() == nil {
			w.policies.warn(reasonOwnerUnreadable, withoutOwner(kind)+": "+err.Error())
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
