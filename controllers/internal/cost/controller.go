// Package cost plans the groups that changed, and writes their costs.
package cost

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/downrank/downrank/controllers/internal/clustercache"
	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/controllers/internal/policysource"
	"github.com/downrank/downrank/controllers/internal/status"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/signals"
	"github.com/downrank/downrank/internal/snapshot"
)

// workers is how many groups are written side by side. Within a group, writes go one by one, in order.
const workers = 8

// Options configures the controller.
type Options struct {
	Cluster  *feed.Cluster
	Index    *snapshot.Index
	Tracker  *Tracker
	Cache    *clustercache.Cache
	Policies policysource.Reporter
	WriteQPS float64
	DryRun   bool
}

// Add adds the controller to the manager.
func Add(mgr manager.Manager, options Options) error {
	log := mgr.GetLogger()
	access, err := signals.ClusterAccess(options.Cluster, options.Index, true)
	if err != nil {
		return fmt.Errorf("making clients: %w", err)
	}
	r := &reconciler{
		index: options.Index, groups: options.Tracker, cache: options.Cache, events: options.Policies.Events, dryRun: options.DryRun, failing: semaphore.NewWeighted(workers / 4),
		pollers: signals.NewPollers(access, signalObserver{log, options.Tracker, options.Policies}),
		writer:  &costWriter{pods: options.Cluster.Metadata, index: options.Index, limiter: rate.NewLimiter(rate.Limit(options.WriteQPS), max(1, int(options.WriteQPS/10)))},
	}
	if r.status, err = status.NewPublisher(options.Cluster, options.Index, r.describe, options.WriteQPS); err != nil {
		return fmt.Errorf("making clients: %w", err)
	}
	groupController, err := controller.NewTyped("groups", mgr, controller.TypedOptions[snapshot.GroupKey]{
		Reconciler: r, MaxConcurrentReconciles: workers, UsePriorityQueue: new(true),
		LogConstructor: func(key *snapshot.GroupKey) logr.Logger {
			if key == nil {
				return log
			}
			return log.WithValues("group", key.String())
		},
	})
	if err != nil {
		return err
	}
	return errors.Join(mgr.Add(r.pollers), groupController.Watch(source.TypedFunc[snapshot.GroupKey](r.startLeading)), registerMetrics(metrics.Registry, r, options.Policies.Source))
}

func (r *reconciler) policy() *policy.Policy {
	rules, _ := r.cache.Policy()
	return rules
}

// startLeading is the controller's only source. Until it runs, the index is kept warm and nothing is queued.
func (r *reconciler) startLeading(ctx context.Context, queue workqueue.TypedRateLimitingInterface[snapshot.GroupKey]) error {
	prioritised, ok := queue.(priorityqueue.PriorityQueue[snapshot.GroupKey])
	if !ok {
		return fmt.Errorf("the controller's queue is a %T, which has no priorities", queue)
	}
	go r.lead(ctx, prioritised)
	return nil
}

func (r *reconciler) lead(ctx context.Context, queue priorityqueue.PriorityQueue[snapshot.GroupKey]) {
	select {
	case <-ctx.Done():
		return
	case <-r.cache.Synced():
	}
	go r.status.Run(ctx)
	r.groups.attach(queue)
	for {
		rules, replaced := r.cache.Policy()
		if rules != nil {
			r.index.Listen(r.groups, rules.Reads)
			r.pollers.Follow(rules)
			r.groups.replanAll(r.index.Groups())
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		}
	}
}

// signalObserver passes on what the pollers find.
type signalObserver struct {
	log      logr.Logger
	groups   *Tracker
	policies policysource.Reporter
}

func (o signalObserver) SignalChanged(group snapshot.GroupKey, signal *policy.Signal) {
	o.groups.signalChanged(group, signal.Source.Schedule().MinRewriteInterval.Duration)
}

func (o signalObserver) SignalFailed(signal *policy.Signal, fault error) {
	o.log.Error(fault, "A signal failed", "profile", signal.Profile, "ranker", signal.Ranker)
	o.policies.Warn(events.SignalFailed, fmt.Sprintf("%s in profile %q failed, and pods with no value count as busy: %v", signal.Ranker, signal.Profile, fault))
}
