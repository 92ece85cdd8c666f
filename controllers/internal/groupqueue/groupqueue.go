// Package groupqueue runs a controller-runtime controller whose requests are groups, and are queued
// by Downrank's own code rather than by informers.
package groupqueue

import (
	"context"
	"time"
	"unique"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/downrank/downrank/internal/snapshot"
)

// Queue takes groups. It holds one entry for each, with the earliest time and the highest priority.
type Queue interface {
	Add(group snapshot.GroupKey, after time.Duration, priority int)
}

// request is a tenth of the size of a key. The queue's maps never shrink from holding every group at the start.
type request = unique.Handle[snapshot.GroupKey]

type requestQueue struct {
	queue priorityqueue.PriorityQueue[request]
}

func (q requestQueue) Add(group snapshot.GroupKey, after time.Duration, priority int) {
	q.queue.AddWithOpts(priorityqueue.AddOpts{After: max(0, after), Priority: &priority}, unique.Make(group))
}

// The backoff after a reconciler's error.
const (
	firstRetry   = 10 * time.Second
	longestRetry = 5 * time.Minute
)

// Controller describes one.
type Controller struct {
	// Name labels its metrics.
	Name       string
	Workers    int
	Reconciler reconcile.TypedReconciler[snapshot.GroupKey]
	// Feed fills the queue until its context ends.
	Feed func(context.Context, Queue)
}

// Run returns when the context has ended, and Feed and all workers have returned.
func (c Controller) Run(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx)
	queue := priorityqueue.New(c.Name, func(options *priorityqueue.Opts[request]) {
		options.Log = log
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[request](firstRetry, longestRetry)
	})
	// The controller shuts the queue down.
	workers, err := controller.NewTypedUnmanaged(c.Name, controller.TypedOptions[request]{
		Reconciler: reconcile.TypedFunc[request](func(ctx context.Context, group request) (reconcile.Result, error) {
			return c.Reconciler.Reconcile(ctx, group.Value())
		}),
		MaxConcurrentReconciles: c.Workers,
		// The check is for the whole process, which may run the operator more than once.
		SkipNameValidation: new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[request]) workqueue.TypedRateLimitingInterface[request] {
			return queue
		},
		LogConstructor: func(group *request) logr.Logger {
			if group == nil {
				return log.WithValues("controller", c.Name)
			}
			return log.WithValues("group", group.Value().String())
		},
	})
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return workers.Start(ctx) })
	c.Feed(ctx, requestQueue{queue})
	return running.Wait()
}
