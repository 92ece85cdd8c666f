// Baseline is what the benchmarks set Downrank beside: a plain controller-runtime manager that caches
// whole pods and nodes, and sends one patch per pod. It takes the arguments of "downrank run".
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net/http"
	"os"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const annotation = "test.downrank.dev/baseline"

func main() {
	options := ctrl.Options{MapperProvider: podsAndNodes}
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "")
	flag.BoolVar(&options.Metrics.SecureServing, "metrics-secure", false, "")
	flag.StringVar(&options.HealthProbeBindAddress, "health-probe-bind-address", "0", "")
	flag.StringVar(&options.PprofBindAddress, "pprof-bind-address", "0", "")
	if err := flag.CommandLine.Parse(os.Args[min(2, len(os.Args)):]); err != nil {
		log.Fatal(err)
	}
	ctrl.SetLogger(logr.Discard())
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(
		manager.AddReadyzCheck("caches", func(request *http.Request) error {
			return manager.GetCache().List(request.Context(), &corev1.PodList{}, client.Limit(1))
		}),
		ctrl.NewControllerManagedBy(manager).For(&corev1.Pod{}).WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
			Complete(reconcile.AsReconciler(manager.GetClient(), annotator{manager.GetClient()})),
		manager.Start(ctrl.SetupSignalHandler()),
	); err != nil {
		log.Fatal(err)
	}
}

// podsAndNodes spares discovery, which the synthetic source does not serve.
func podsAndNodes(*rest.Config, *http.Client) (meta.RESTMapper, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Pod"), meta.RESTScopeNamespace)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Node"), meta.RESTScopeRoot)
	return mapper, nil
}

type annotator struct{ client.Client }

func (a annotator) Reconcile(ctx context.Context, pod *corev1.Pod) (ctrl.Result, error) {
	if metav1.HasAnnotation(pod.ObjectMeta, annotation) || pod.Status.Phase != corev1.PodRunning {
		return ctrl.Result{}, nil
	}
	node := &corev1.Node{}
	if err := a.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node); err != nil {
		return ctrl.Result{}, err
	}
	patch := client.MergeFrom(pod.DeepCopy())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, annotation, node.Labels[corev1.LabelTopologyZone])
	return ctrl.Result{}, client.IgnoreNotFound(a.Patch(ctx, pod, patch))
}
