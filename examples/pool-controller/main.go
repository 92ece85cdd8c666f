// Pool-controller keeps a number of pods for the custom kind Pool, and picks its victims with the
// victims library. List Pool in a profile's ownerKinds to have Downrank rank them.
package main

import (
	"errors"
	"flag"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/downrank/downrank/api/v1alpha1"
)

func main() {
	flag.Parse()
	ctrl.SetLogger(logr.FromSlogHandler(slog.Default().Handler()))
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		log.Fatal(err)
	}
	// Reading past the cache keeps the example short: it never has to wait to see its own writes.
	direct, err := client.New(manager.GetConfig(), client.Options{Scheme: manager.GetScheme()})
	if err = errors.Join(err, v1alpha1.AddToScheme(manager.GetScheme())); err != nil {
		log.Fatal(err)
	}
	if err := ctrl.NewControllerManagedBy(manager).For(newPool()).Owns(&corev1.Pod{}).Complete(newReconciler(direct)); err != nil {
		log.Fatal(err)
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
