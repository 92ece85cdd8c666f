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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/downrank/downrank/controllers/internal/clustercache"
	"github.com/downrank/downrank/controllers/internal/cost"
	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/controllers/internal/policysource"
	"github.com/downrank/downrank/internal/cleanup"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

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
	recorder, stopEvents := events.Start(ctx, cluster.Typed.CoreV1())
	defer stopEvents()
	source := policysource.NewConfigMap(cluster, options.PolicyConfigMap, options.Registry)
	reporter := policysource.Reporter{Source: source, Events: recorder}
	index := snapshot.NewIndex(clock.RealClock{})
	cache := clustercache.New(cluster, index, reporter)
	if err := errors.Join(
		mgr.Add(source),
		mgr.Add(reporter),
		mgr.Add(cache),
		cost.Add(mgr, cost.Options{Cluster: cluster, Index: index, Tracker: cost.NewTracker(), Cache: cache, Policies: reporter, WriteQPS: options.WriteQPS, DryRun: options.DryRun}),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("caches", func(*http.Request) error { return cache.Ready() }),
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
