package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/downrank/downrank/controllers"
	"github.com/downrank/downrank/rankers"
)

func newRun(registry rankers.Registry) *cobra.Command {
	options := controllers.Options{Registry: registry}
	var policyConfigMap string
	var verbosity int
	logFormat := newChoice("text", "json")
	command := &cobra.Command{
		Use: "run", Short: "Run the operator", Args: cobra.NoArgs,
		Example: `  # Rank every namespace
  downrank run --kubeconfig ./kubeconfig

  # Plan and report for two namespaces, and write no pod
  downrank run --namespaces shop,search --dry-run`,
	}
	flags := command.Flags()
	flags.StringVar(&policyConfigMap, "policy-configmap", "", "NAMESPACE/NAME of the policy's ConfigMap, which must then exist (default: downrank-system/downrank, or the built-in policy until that is seen)")
	flags.StringSliceVar(&options.Namespaces, "namespaces", nil, "Namespaces to rank (default: all)")
	flags.Float64Var(&options.WriteQPS, "write-qps", 100, "Most pod writes per second")
	flags.BoolVar(&options.DryRun, "dry-run", false, "Plan and report, and write no pod")
	flags.BoolVar(&options.LeaderElect, "leader-elect", false, "Write only while holding a Lease, so that several replicas can run")
	flags.StringVar(&options.Lease.Name, "leader-election-id", "", "Name of the Lease (default: downrank, with a digest of --namespaces if set)")
	flags.StringVar(&options.Lease.Namespace, "leader-election-namespace", "", "Namespace of the Lease (default: that of the policy)")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "Address for metrics, such as :8443; 0 is off")
	flags.BoolVar(&options.SecureMetrics, "metrics-secure", true, "Serve metrics over HTTPS, and only to accounts that may get /metrics")
	flags.StringVar(&options.MetricsCertDir, "metrics-cert-dir", "", "Folder with tls.crt and tls.key for metrics (default: a self-signed certificate)")
	flags.StringVar(&options.ProbeAddress, "health-probe-bind-address", "0", "Address for /healthz and /readyz, such as :8081; 0 is off")
	flags.StringVar(&options.PprofAddress, "pprof-bind-address", "0", "Address for Go profiles, such as 127.0.0.1:6060; 0 is off")
	flags.StringVar(&options.GuardAddress, "guard-bind-address", "0", "Address for the guard's webhook at /guard, such as :9443; 0 is off")
	flags.StringVar(&options.GuardCertDir, "guard-cert-dir", "", "Folder with tls.crt and tls.key for the guard, which are reloaded when they change")
	flags.StringSliceVar(&options.GuardUsers, "guard-users", nil, "Users whose pod DELETEs the guard checks (default: the service accounts of the ReplicaSet and ReplicationController controllers, and system:kube-controller-manager)")
	flags.IntVarP(&verbosity, "verbosity", "v", 0, "Log detail; 1 logs each plan")
	logFormat.addTo(command, "log-format", "", "Log format")
	cluster := addConnection(command, false)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := completeRun(command, &options, policyConfigMap); err != nil {
			return err
		}
		config, err := cluster.restConfig()
		if err != nil {
			return err
		}
		log := newLogger(logFormat.value, verbosity)
		log.Info("Starting", "version", currentVersion(), "server", config.Host, "namespaces", options.Namespaces, "dryRun", options.DryRun)
		return controllers.Run(logr.NewContext(command.Context(), log), config, options)
	}
	return command
}

func completeRun(command *cobra.Command, options *controllers.Options, policyConfigMap string) (err error) {
	if !(options.WriteQPS > 0) || math.IsInf(options.WriteQPS, 0) {
		return errors.New("--write-qps must be a number above 0; to write nothing, use --dry-run")
	}
	if command.Flags().Changed("policy-configmap") {
		if options.PolicyConfigMap, err = parseConfigMapName(policyConfigMap); err != nil {
			return err
		}
	}
	// An empty variable in a script must not widen the operator to the whole cluster.
	if command.Flags().Changed("namespaces") && len(options.Namespaces) == 0 {
		return errors.New("--namespaces is empty; leave the flag out to rank all namespaces")
	}
	if command.Flags().Changed("guard-users") && len(options.GuardUsers) == 0 {
		return errors.New("--guard-users is empty; leave the flag out for the default")
	}
	for _, namespace := range options.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--namespaces: %q is no namespace name", namespace)
		}
	}
	return nil
}

func parseConfigMapName(value string) (types.NamespacedName, error) {
	namespace, name, _ := strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return types.NamespacedName{}, fmt.Errorf("--policy-configmap: %q is not NAMESPACE/NAME", value)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

func newLogger(format string, verbosity int) logr.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(-verbosity), ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		// A verbosity lies between slog's levels, and would be written as DEBUG+3.
		if level, is := attr.Value.Any().(slog.Level); is && level < slog.LevelInfo {
			attr.Value = slog.StringValue(slog.LevelDebug.String())
		}
		return attr
	}}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if format == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	log := logr.FromSlogHandler(handler)
	ctrllog.SetLogger(log)
	klog.SetLogger(log)
	return log
}
