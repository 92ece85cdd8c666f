package packing

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/podinfo"
	"github.com/downrank/downrank/rankers"
)

const (
	nodePoolLabel       = "karpenter.sh/nodepool"
	nodePoolHash        = "karpenter.sh/nodepool-hash"
	nodePoolHashVersion = "karpenter.sh/nodepool-hash-version"
)

// Removable reports whether the node's own annotations let an autoscaler remove it.
func Removable(node *rankers.Node) bool {
	return node.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] != "true" &&
		node.Annotations[podinfo.DoNotDisrupt] != "true" &&
		node.Annotations["karpenter.sh/do-not-consolidate"] != "true"
}

// Blocks reports whether a pod keeps its node's autoscaler from removing the node. Each autoscaler
// ignores the other's annotations, and any node that is not Karpenter's is taken to be Cluster Autoscaler's.
func Blocks(pod *rankers.Pod, node *rankers.Node, now time.Time) bool {
	if node.Labels.Has(nodePoolLabel) || node.Labels.Has("karpenter.sh/provisioner-name") {
		return pod.BlocksKarpenterFor > 0 && now.Sub(pod.Created) < pod.BlocksKarpenterFor
	}
	return pod.BlocksClusterAutoscaler
}

// drifted returns the nodes that were made from an earlier spec of their NodePool than its newest node was.
// Karpenter states drift on NodeClaims alone, which Downrank has no right to read.
func drifted(nodes []*rankers.Node) sets.Set[string] {
	newest := map[string]*rankers.Node{}
	for _, node := range nodes {
		pool := node.Labels[nodePoolLabel]
		if other := newest[pool]; node.Annotations[nodePoolHash] != "" &&
			(other == nil || cmp.Or(node.Created.Compare(other.Created), cmp.Compare(node.Name, other.Name)) > 0) {
			newest[pool] = node
		}
	}
	found := sets.New[string]()
	for _, node := range nodes {
		latest, hash := newest[node.Labels[nodePoolLabel]], node.Annotations[nodePoolHash]
		if hash != "" && hash != latest.Annotations[nodePoolHash] && node.Annotations[nodePoolHashVersion] == latest.Annotations[nodePoolHashVersion] {
			found.Insert(node.Name)
		}
	}
	return found
}

// SpotLabels are those by which the clouds and Karpenter mark a spot node.
var SpotLabels = []labels.Set{
	{"karpenter.sh/capacity-type": "spot"},
	{"eks.amazonaws.com/capacityType": "SPOT"},
	{"cloud.google.com/gke-spot": "true"},
	{"cloud.google.com/gke-preemptible": "true"},
	{"kubernetes.azure.com/priority": "spot"},
	{"kubernetes.azure.com/scalesetpriority": "spot"},
}

// IsSpot reports whether the node has one of SpotLabels.
func IsSpot(node *rankers.Node) bool {
	return slices.ContainsFunc(SpotLabels, func(label labels.Set) bool { return label.AsSelectorPreValidated().Matches(node.Labels) })
}
