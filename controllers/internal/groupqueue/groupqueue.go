// Package groupqueue runs a controller-runtime controller whose requests are groups, and are queued
// by Downrank's own code rather than by informers.
package groupqueue

import (
	"cmp"
	"context"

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
	AddWithOpts(options priorityqueue.AddOpts, groups ...snapshot.GroupKey)
}

// Controller describes one.
type Controller struct {
	// Name labels its metrics.
	Name       string
	Workers    int
	Reconciler reconcile.TypedReconciler[snapshot.GroupKey]
	// Backoff applies to the reconciler's errors.
	Backoff workqueue.TypedRateLimiter[snapshot.GroupKey]
	// Feed fills the queue until its context ends.
	Feed func(context.Context, Queue)
}

// Run returns when the context has ended, and Feed and all workers have returned.
func (c Controller) Run(ctx context.Context) error {
	log := logr.FromContextOrDiscard(ctx)
	backoff := cmp.Or(c.Backoff, workqueue.DefaultTypedItemBasedRateLimiter[snapshot.GroupKey]())
	queue := priorityqueue.New(c.Name, func(options *priorityqueue.Opts[snapshot.GroupKey]) {
		options.Log, options.RateLimiter = log, backoff
	})
	defer queue.ShutDown()
	workers, err := controller.NewTypedUnmanaged(c.Name, controller.TypedOptions[snapshot.GroupKey]{
		Reconciler: c.Reconciler, MaxConcurrentReconciles: c.Workers, Logger: log,
		// The check is for the whole process, which may run the operator more than once.
		SkipNameValidation: new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[snapshot.GroupKey]) workqueue.TypedRateLimitingInterface[snapshot.GroupKey] {
			return queue
		},
		LogConstructor: func(key *snapshot.GroupKey) logr.Logger {
			if key == nil {
				return log.WithValues("controller", c.Name)
			}
			return log.WithValues("group", key.String())
		},
	})
	if err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return workers.Start(ctx) })
	c.Feed(ctx, queue)
	return running.Wait()
}
