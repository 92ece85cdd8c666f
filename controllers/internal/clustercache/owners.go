package clustercache

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/snapshot"
)

// A kind that is refused is tried again less often than one that failed for another cause.
const (
	refusedRetry = time.Minute
	failedRetry  = time.Second
)

// customKind is a kind of owner other than the standard ones.
type customKind struct{ watched, refused bool }

// ExpectsOwner reports whether owners of that kind will show in the index, and has a kind that is new
// watched. One that cannot be read is ranked all the same, from its pods alone.
func (c *Cache) ExpectsOwner(kind schema.GroupKind) bool {
	if snapshot.IsStandard(kind) {
		return true
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.kinds[kind] == nil {
		c.kinds[kind] = &customKind{}
		nudge(c.newKind)
	}
	return !c.kinds[kind].refused
}

func (c *Cache) takeNewKinds() (kinds []schema.GroupKind) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for kind, state := range c.kinds {
		if !state.watched {
			state.watched = true
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// setRefused reports whether that is a change.
func (c *Cache) setRefused(kind schema.GroupKind, refused bool) (changed bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	changed = c.kinds[kind].refused != refused
	c.kinds[kind].refused = refused
	return changed
}

func (c *Cache) watchCustomOwner(ctx context.Context, kind schema.GroupKind) {
	for {
		feeds, err := c.Cluster.CustomOwners(c.Index, kind)
		for i := 0; err == nil && i < len(feeds); i++ {
			err = feeds[i].Load(ctx, func(int) {})
		}
		// After any other fault the kind is still expected, so that its groups wait and no opt-out is missed.
		refused := apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err)
		if c.setRefused(kind, refused) && refused {
			c.Policies.Warn(events.OwnerUnreadable, withoutOwner(kind)+": "+err.Error())
		}
		if err == nil {
			wait := feed.Start(ctx, feeds...)
			wait()
			return
		}
		retry := failedRetry
		if refused {
			retry = refusedRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-c.Clock.After(retry):
		}
	}
}

func withoutOwner(kind schema.GroupKind) string {
	if kind == snapshot.Rollout {
		return "The profile annotation of a " + kind.String() + " is read from its ReplicaSets, where it stays after it is removed"
	}
	return "The pods of " + kind.String() + " are ranked without their owner's size and profile annotation"
}
