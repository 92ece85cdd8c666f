package builtin

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/podinfo"
	"github.com/downrank/downrank/rankers"
)

// steeredVictims is how many of the next victims make room for the new revision. Each new pod changes
// which domain needs room, so steering the whole order would rewrite it for each.
const steeredVictims = 3

// rollout is how an old revision makes way for a newer one.
//
// A rule that counts both revisions sends each new pod to the domain with the fewest pods, old and new
// together. The old pod that goes thus steers the next new one, and should leave a domain that has few
// new pods. Without such a rule, or where the gap may last, it hands over a zone that has some.
type rollout struct {
	successors []rankers.Candidate
	// steeredKeys are the topology keys of the rules that count both revisions.
	steeredKeys []string
}

func rolloutOf(group *rankers.Group) rollout {
	r := rollout{successors: group.Cluster.Successors()}
	if known, ok := group.Cluster.(workloads); !ok || !known.Rolling() || len(r.successors) == 0 {
		return r
	}
	// The scheduler follows the rules of the pod that it places, so those of the new revision.
	newest := slices.MaxFunc(r.successors, byAge).Pod
	old := slices.MaxFunc(group.Candidates, byAge).Pod
	for _, constraint := range inOrder(group.Cluster, newest.Spread) {
		if constraint.Selector.Matches(old.Labels) && constraint.Selector.Matches(newest.Labels) {
			r.steeredKeys = append(r.steeredKeys, constraint.TopologyKey)
		}
	}
	namespaceLabels := group.Cluster.NamespaceLabels(old.Namespace)
	for i := range newest.PodAffinity {
		term := &newest.PodAffinity[i]
		if term.Anti && old.SelectedBy(&term.AffinityTerm, namespaceLabels) && newest.SelectedBy(&term.AffinityTerm, namespaceLabels) {
			r.steeredKeys = append(r.steeredKeys, term.TopologyKey)
		}
	}
	return r
}

func byAge(a, b rankers.Candidate) int {
	return cmp.Or(a.Pod.Created.Compare(b.Pod.Created), cmp.Compare(a.Pod.Name, b.Pod.Name))
}

// steering holds the number of new pods in each candidate's domain.
type steering struct {
	newPods []int32
	most    int32
}

// steer returns nil unless the key is steered.
func (r rollout) steer(group *rankers.Group, key string) *steering {
	if !slices.Contains(r.steeredKeys, key) {
		return nil
	}
	domainOf, counts := labelDomain(key), map[string]int32{}
	for _, successor := range r.successors {
		if name, ok := domainOf(successor); ok {
			counts[name]++
		}
	}
	s := &steering{newPods: make([]int32, len(group.Candidates))}
	for i, c := range group.Candidates {
		name, _ := domainOf(c)
		s.newPods[i], s.most = counts[name], max(s.most, counts[name])
	}
	return s
}

// coveredZones says for each candidate whether a newer revision is in its zone. It is nil if no zone is to be handed over.
func (r rollout) coveredZones(group *rankers.Group) []bool {
	zones := sets.New[string]()
	for _, successor := range r.successors {
		if zone, ok := zoneDomain(successor); ok {
			zones.Insert(zone)
		}
	}
	if zones.Len() == 0 || slices.ContainsFunc(r.steeredKeys, podinfo.IsZoneKey) {
		return nil
	}
	covered := make([]bool, len(group.Candidates))
	for i, c := range group.Candidates {
		zone, _ := zoneDomain(c)
		covered[i] = zones.Has(zone)
	}
	return covered
}
