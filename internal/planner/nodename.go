package planner

import (
	"slices"
	"time"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers"
)

// byNodeName is the tie-break of Traits.ThenByNodeName. As a plugin of its own it can be the sorting one,
// where folding the name into a dependent ranker's value would make a class of each node.
type byNodeName struct {
	sorted      []string
	needsSignal bool
}

func nodeNamePlugin(after *plugin) *plugin {
	ranker := byNodeName{needsSignal: after.Signal != nil}
	for _, candidate := range after.group.Candidates {
		ranker.sorted = append(ranker.sorted, candidate.Pod.NodeName)
	}
	slices.Sort(ranker.sorted)
	return &plugin{stage: after.stage + 1, group: after.group, Ranker: &policy.Ranker{
		Name: after.Name, Tier: after.Tier, Weight: 1, Signal: after.Signal, Traits: ranker.Traits(), Independent: ranker,
	}}
}

// inPolicy is false for the plugins that the planner adds between the tiers.
func (p *plugin) inPolicy() bool { return p.stage%2 == 0 }

func (byNodeName) Traits() rankers.Traits { return rankers.Traits{LowestFirst: true} }

func (r byNodeName) Value(c rankers.Candidate, _ time.Time) (float64, bool) {
	place, _ := slices.BinarySearch(r.sorted, c.Pod.NodeName)
	return float64(place), c.HasSignal || !r.needsSignal
}

func (byNodeName) Reason(c rankers.Candidate, _ time.Time) string {
	return "several nodes are equally good to empty, and " + c.Pod.NodeName + " is first by name"
}
