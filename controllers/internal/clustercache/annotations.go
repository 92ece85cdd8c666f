package clustercache

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/controllers/internal/policysource"
	"github.com/downrank/downrank/internal/snapshot"
)

const listRetry = 5 * time.Second

// Keeps reports whether all pod records hold those annotations.
func (c *Cache) Keeps(annotations []string) bool {
	kept := c.kept.Load()
	return kept != nil && kept.HasAll(annotations...)
}

func annotationsOf(state *policysource.State) sets.Set[string] {
	if state.Policy == nil {
		return sets.New[string]()
	}
	return sets.New(state.Policy.PodAnnotations...)
}

// followAnnotations adds the annotations that a new policy names to the pod records. The watch goes on
// meanwhile, so only the groups whose profile reads them have to wait.
func (c *Cache) followAnnotations(ctx context.Context, converter *snapshot.Converter, outdatedRecord <-chan struct{}) {
	outdated := false
	for {
		state, replaced := c.Policies.Source.Current()
		kept := *c.kept.Load()
		wanted := kept.Union(annotationsOf(state))
		var retry <-chan time.Time
		if outdated || wanted.Len() > kept.Len() {
			// From here on the watch brings them. The list is for the pods that do not change.
			converter.Keep(sets.List(wanted))
			err := c.Cluster.LoadPodAnnotations(ctx, c.Index, converter)
			outdated = err != nil
			if err == nil {
				c.kept.Store(&wanted)
			} else if ctx.Err() == nil {
				logr.FromContextOrDiscard(ctx).Error(err, "Cannot read the pod annotations that the policy names")
				retry = c.Clock.After(listRetry)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		case <-retry:
		case <-outdatedRecord:
			outdated = true
		}
	}
}
