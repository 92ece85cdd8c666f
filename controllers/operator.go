// Package controllers is the operator: it watches the cluster, plans the groups that changed, and
// writes their costs and status.
package controllers

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/downrank/downrank/internal/cleanup"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/signals"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// workers is how many groups are written side by side. Within a group, writes go one by one, in order.
const workers = 8

// Options configures the operator.
type Options struct {
	Registry rankers.Registry
	// PolicyConfigMap, if it is zero, lets the built-in policy apply until the default ConfigMap is seen.
	PolicyConfigMap types.NamespacedName
	// Namespaces is empty for all.
	Namespaces []string
	WriteQPS   float64
	DryRun     bool

	LeaderElect bool
	Lease       types.NamespacedName

	MetricsAddress, ProbeAddress, PprofAddress string
	SecureMetrics                              bool
	MetricsCertDir                             string
}

// Run runs the operator until the context ends or it loses its Lease.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	log := logr.FromContextOrDiscard(ctx)
	cluster, err := feed.Connect(config, options.Namespaces)
	if err != nil {
		return fmt.Errorf("making clients: %w", err)
	}
	mgr, err := manager.New(config, managerOptions(log, options))
	if err != nil {
		return fmt.Errorf("making the manager: %w", err)
	}
	events := newEvents(ctx, cluster)
	groups := newTracker()
	index := snapshot.NewIndex(groups)
	access, err := signals.ClusterAccess(cluster, index, true)
	if err != nil {
		return fmt.Errorf("making clients: %w", err)
	}
	policies := newPolicySource(log, cluster, events, options)
	watches := &watches{cluster: cluster, index: index, policies: policies, synced: make(chan struct{}), readable: map[schema.GroupKind]bool{}}
	r := &reconciler{
		index: index, groups: groups, watches: watches, events: events, dryRun: options.DryRun, failing: semaphore.NewWeighted(workers / 4),
		pollers: signals.NewPollers(access, signalObserver{log, groups, policies}),
		writer:  &costWriter{pods: cluster.Metadata, index: index, limiter: rate.NewLimiter(rate.Limit(options.WriteQPS), max(1, int(options.WriteQPS/10)))},
	}
	if r.status, err = newStatusPublisher(cluster, r, options.WriteQPS); err != nil {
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
	if err := errors.Join(
		mgr.Add(watches),
		groupController.Watch(source.TypedFunc[snapshot.GroupKey](r.startLeading)),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", func(*http.Request) error { return watches.ready() }),
		registerMetrics(metrics.Registry, r, policies),
	); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func managerOptions(log logr.Logger, options Options) manager.Options {
	served := metricsserver.Options{BindAddress: options.MetricsAddress, SecureServing: options.SecureMetrics, CertDir: options.MetricsCertDir}
	if options.SecureMetrics {
		served.FilterProvider = filters.WithAuthenticationAndAuthorization
		// Scrapes gain nothing from HTTP/2, which lets an anonymous client open many streams.
		served.TLSOpts = []func(*tls.Config){func(config *tls.Config) { config.NextProtos = []string{"http/1.1"} }}
	}
	return manager.Options{
		Logger: log, Metrics: served, HealthProbeBindAddress: options.ProbeAddress, PprofBindAddress: options.PprofAddress,
		// The manager does not hand its caller's context, and with it the logger, to what it runs.
		BaseContext:    func() context.Context { return logr.NewContext(context.Background(), log) },
		LeaderElection: options.LeaderElect, LeaderElectionNamespace: options.Lease.Namespace, LeaderElectionID: options.Lease.Name,
		LeaderElectionLabels: cleanup.LeaseLabels, LeaderElectionReleaseOnCancel: true,
		// A standby notices a renewal and the expiry each up to 2.2 retry periods late. With these it leads
		// within the customary 15 s of the leader's death.
		LeaseDuration: new(12 * time.Second), RenewDeadline: new(10 * time.Second), RetryPeriod: new(time.Second),
	}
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
	case <-r.watches.synced:
	}
	r.watches.policies.startReporting()
	go r.status.run(ctx)
	r.groups.attach(queue)
	for {
		rules, replaced := r.watches.policy.get()
		if rules != nil {
			r.pollers.Follow(ctx, rules)
			r.groups.replanAll(r.index.Groups())
		}
		select {
		case <-ctx.Done():
			return
		case <-replaced:
		}
	}
}
