package cli

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/feed"
	"github.com/downrank/downrank/internal/peers"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/signals"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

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
	index := snapshot.NewIndex(clock.RealClock{})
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
	version, err := cluster.Version(in.command.Context())
	if err != nil {
		warn(in.command, "pods are counted as the newest scheduler counts them: "+err.Error())
	}
	converter.UseVersion(version)
	err = load(cluster.Pods(index, converter, func() {})...)
	if apierrors.IsForbidden(err) && !in.allNamespaces && cluster.Namespaces[0] == "" {
		warn(in.command, "cannot read the pods of other namespaces, so their affinity and load are left out")
		cluster.Namespaces = []string{v.namespace}
		err = load(cluster.Pods(index, converter, func() {})...)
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
			warn(in.command, "cannot read "+kind.String()+", so a profile annotation there may be missed: "+err.Error())
		}
	}
	return nil
}

func readsOtherNamespaces(rules *policy.Policy) bool {
	return rules.Reads&(rankers.AffinityPeers|peers.Affinity) != 0 ||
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
		if index.Group(key).Workload.OwnerKey().GroupKind == snapshot.Rollout {
			kinds.Insert(snapshot.Rollout)
		}
	}
	return kinds
}
