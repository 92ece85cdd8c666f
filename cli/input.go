package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/controllers"
	"github.com/downrank/downrank/internal/dump"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/report"
	"github.com/downrank/downrank/internal/signals"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// input is where plan and explain get a cluster and a policy from.
type input struct {
	command         *cobra.Command
	registry        rankers.Registry
	connection      connection
	files           []string
	policyFile      string
	policyConfigMap string
	probe           bool
	allNamespaces   bool
}

// view is a cluster as it was read.
type view struct {
	rules  *policy.Policy
	access signals.Access
	// namespace is empty for all.
	namespace string
}

func addInput(command *cobra.Command, registry rankers.Registry) *input {
	in := &input{command: command, registry: registry}
	flags := command.Flags()
	flags.StringArrayVarP(&in.files, "filename", "f", nil, "Read the cluster from a file or folder, or from standard input with -; may be repeated")
	flags.StringVar(&in.policyFile, "policy", "", "Policy file to use (default: the cluster's policy, or else the built-in one)")
	flags.StringVar(&in.policyConfigMap, "policy-configmap", controllers.DefaultPolicyConfigMap.String(), "NAMESPACE/NAME of the cluster's policy")
	flags.BoolVar(&in.probe, "probe", false, "Contact the pods and the Prometheus server that the policy names, and read its token and CA files")
	command.MarkFlagsMutuallyExclusive("policy", "policy-configmap")
	in.connection = addConnection(command, true)
	return in
}

func (in *input) read() (*view, error) {
	name, err := parseConfigMapName(in.policyConfigMap)
	if err != nil {
		return nil, err
	}
	v := &view{}
	if in.policyFile == "-" && slices.Contains(in.files, "-") {
		return nil, errors.New("only one of --policy and -f can read standard input")
	}
	if in.command.Flags().Changed("policy") {
		if v.rules, err = readPolicy(in.command, in.policyFile, in.registry); err != nil {
			return nil, err
		}
	}
	if len(in.files) > 0 {
		err = in.readFiles(v, name)
	} else {
		err = in.readCluster(v, name)
	}
	if in.allNamespaces {
		v.namespace = ""
	}
	return v, err
}

// adopt takes the policy from the ConfigMap, which is nil if there is none.
func (in *input) adopt(v *view, name types.NamespacedName, configMap *corev1.ConfigMap) (err error) {
	switch {
	case configMap != nil:
		v.rules, err = policy.FromConfigMap(configMap, in.registry)
		return describePolicyFault("ConfigMap "+name.String(), err)
	case in.command.Flags().Changed("policy-configmap"):
		return fmt.Errorf("found no policy in ConfigMap %s", name)
	}
	v.rules, err = policy.Builtin(in.registry)
	return err
}

func (in *input) readFiles(v *view, policyName types.NamespacedName) error {
	objects, err := interruptible(in.command, func() (*dump.Dump, error) {
		return dump.Load(in.files, in.command.InOrStdin(), newProgress(in.command).counter("Read %d pods"))
	})
	if err != nil {
		return err
	}
	v.namespace = *in.connection.Namespace
	v.access = signals.Access{Index: objects.Index, Leases: objects.Leases, PodMetrics: objects.PodMetrics, Direct: in.probe}
	if v.rules != nil {
		return nil
	}
	return in.adopt(v, policyName, objects.ConfigMaps[policyName])
}

func (in *input) readCluster(v *view, policyName types.NamespacedName) error {
	cluster, err := in.connection.connect()
	if err != nil {
		return fmt.Errorf("%w, or read a file with -f", err)
	}
	if v.namespace, _, err = in.connection.ToRawKubeConfigLoader().Namespace(); err != nil {
		return err
	}
	if v.rules == nil {
		configMap, err := cluster.Typed.CoreV1().ConfigMaps(policyName.Namespace).Get(in.command.Context(), policyName.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsForbidden(err):
			warn(in.command, "cannot read the cluster's policy, so the built-in one stands in: "+err.Error())
			fallthrough
		case apierrors.IsNotFound(err):
			configMap = nil
		case err != nil:
			return fmt.Errorf("reading the policy: %w", err)
		}
		if err := in.adopt(v, policyName, configMap); err != nil {
			return err
		}
	}
	index := snapshot.NewIndex(nil)
	if v.access, err = signals.ClusterAccess(cluster, index, in.probe); err != nil {
		return err
	}
	return in.fill(v, cluster, index)
}

func (in *input) fill(v *view, cluster *feed.Cluster, index *snapshot.Index) error {
	shown := newProgress(in.command)
	load := func(feeds ...feed.Feed) error {
		for _, each := range feeds {
			if err := each.Load(in.command.Context(), shown.counter("Read %d "+each.Name())); err != nil {
				return err
			}
		}
		return nil
	}
	if err := load(cluster.Nodes(index)); err != nil {
		return err
	}
	if err := load(cluster.NamespaceLabels(index)); apierrors.IsForbidden(err) {
		warn(in.command, "namespace selectors see no labels: "+err.Error())
	} else if err != nil {
		return err
	}
	if !in.allNamespaces && !readsOtherNamespaces(v.rules) {
		cluster.Namespaces = []string{v.namespace}
	}
	converter := snapshot.NewConverter(v.rules.PodAnnotations)
	err := load(cluster.Pods(index, converter)...)
	if apierrors.IsForbidden(err) && !in.allNamespaces && cluster.Namespaces[0] == "" {
		warn(in.command, "cannot read the pods of other namespaces, so their affinity and load are left out")
		cluster.Namespaces = []string{v.namespace}
		err = load(cluster.Pods(index, converter)...)
	}
	if err != nil {
		return err
	}
	if err := load(cluster.Owners(index)...); err != nil {
		return err
	}
	for kind := range customOwnerKinds(v.rules, index) {
		feeds, err := cluster.CustomOwners(index, kind)
		if err == nil {
			err = load(feeds...)
		}
		if err != nil {
			warn(in.command, "cannot read "+kind.String()+", so a profile annotation there is missed: "+err.Error())
		}
	}
	return nil
}

func readsOtherNamespaces(rules *policy.Policy) bool {
	return slices.ContainsFunc(rules.Profiles, func(profile *policy.Profile) bool { return profile.Reads&rankers.AffinityPeers != 0 }) ||
		slices.ContainsFunc(rules.Signals(), func(signal *policy.Signal) bool {
			_, nodeLoad := signal.Source.(*v1alpha1.NodeLoadSource)
			return nodeLoad
		})
}

func customOwnerKinds(rules *policy.Policy, index *snapshot.Index) sets.Set[schema.GroupKind] {
	kinds := sets.New[schema.GroupKind]()
	for _, key := range index.Groups() {
		if kind := key.OwnerKey().GroupKind; !snapshot.IsStandard(kind) && rules.ListsOwner(kind) {
			kinds.Insert(kind)
		}
	}
	return kinds
}

// groups returns the groups in the view's namespace that pass the test.
func (v *view) groups(wanted func(*snapshot.Group) bool) []snapshot.GroupKey {
	return slices.DeleteFunc(v.access.Index.Groups(), func(key snapshot.GroupKey) bool {
		return v.namespace != "" && key.Namespace != v.namespace || !wanted(v.access.Index.Group(key))
	})
}

func (v *view) report(command *cobra.Command, groups []snapshot.GroupKey, detail planner.Detail) (*report.Report, error) {
	return interruptible(command, func() (*report.Report, error) {
		readings, faults := signals.ReadOnce(command.Context(), v.rules, v.access, groups)
		return report.Make(report.Input{
			Policy: v.rules, Index: v.access.Index, Groups: groups, Signals: readings, SignalFaults: faults, Now: time.Now(), Detail: detail,
		}, newProgress(command).counter("Planned %d groups")), nil
	})
}

// interruptible lets Ctrl-C end work that takes no context and leaves nothing to undo.
func interruptible[T any](command *cobra.Command, work func() (*T, error)) (*T, error) {
	var result *T
	finished := make(chan error, 1)
	go func() {
		var err error
		result, err = work()
		finished <- err
	}()
	select {
	case err := <-finished:
		return result, err
	case <-command.Context().Done():
		return nil, errors.New("interrupted")
	}
}
