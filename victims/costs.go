package victims

import (
	"math"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/podinfo"
)

// applyCosts fills in the candidates' costs, and says why they must not be used, if so.
func (s *settings) applyCosts(candidates []candidate, count int) (stale string) {
	if s.useStatus {
		return s.applyStatus(candidates, count)
	}
	for i := range candidates {
		c := &candidates[i]
		raw, ranked := c.pod.Annotations[v1alpha1.CostAnnotation]
		c.key.Cost = podinfo.ParseCost(raw)
		if s.strict && !ranked && c.serving() {
			stale = "pod " + c.pod.Name + " has no cost"
		}
	}
	return stale
}

func (s *settings) applyStatus(candidates []candidate, count int) (stale string) {
	switch {
	case s.status == nil:
		return "there is no PodGroupCost"
	case !meta.IsStatusConditionTrue(s.status.Status.Conditions, v1alpha1.ConditionReady):
		return "the PodGroupCost is not Ready"
	case s.status.Status.Fingerprint != v1alpha1.Fingerprint(servingUIDs(candidates)):
		return "the PodGroupCost was made for other pods"
	case s.status.Status.Truncated && count > len(s.status.Status.Pods):
		return "the PodGroupCost lists too few victims"
	}
	costs := make(map[types.UID]int32, len(s.status.Status.Pods))
	for _, listed := range s.status.Status.Pods {
		costs[listed.UID] = listed.Cost
	}
	for i := range candidates {
		c := &candidates[i]
		cost, listed := costs[c.pod.UID]
		if !listed && c.serving() {
			cost = math.MaxInt32 // past the end of a truncated list
		}
		c.key.Cost = cost
	}
	return ""
}

func servingUIDs(candidates []candidate) []types.UID {
	var uids []types.UID
	for _, c := range candidates {
		if c.serving() {
			uids = append(uids, c.pod.UID)
		}
	}
	return uids
}
