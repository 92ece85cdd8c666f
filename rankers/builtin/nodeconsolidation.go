package builtin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

// nodeConsolidation deletes first from the node that is nearest to empty. All groups read the same
// settled load per node and break ties by node name, so they agree on which nodes to empty.
type nodeConsolidation struct{ source *v1alpha1.NodeLoadSource }

var _ rankers.Dependent = nodeConsolidation{}

func newNodeConsolidation(source v1alpha1.NodeLoadSource, path *field.Path) (rankers.Ranker, field.ErrorList) {
	faults := completePolling(&source.Polling, 5*time.Second, path)
	source.Settle.Duration = cmp.Or(source.Settle.Duration, time.Minute)
	if source.Settle.Duration < 0 {
		faults = append(faults, field.Invalid(path.Child("settle"), source.Settle.Duration.String(), "must not be negative"))
	}
	return nodeConsolidation{&source}, faults
}

func (r nodeConsolidation) Traits() rankers.Traits {
	return rankers.Traits{Signal: r.source, LowestFirst: true}
}

type consolidationSimulation struct {
	tallies
	candidates []rankers.Candidate
	nodes      *tally
	// initial and tieBreak are indexed by node: its count at the start, and its place by name in 0..1.
	initial  []int32
	tieBreak []float64
}

func (nodeConsolidation) Start(group *rankers.Group) rankers.Simulation {
	s := &consolidationSimulation{candidates: group.Candidates}
	s.nodes = s.track(newTally(group, tallyRules{domain: nodeDomain, counts: everyShape, byDomain: true}))
	s.initial = slices.Clone(s.nodes.counts)
	byName := slices.Sorted(slices.Values(s.nodes.names))
	for _, name := range s.nodes.names {
		place, _ := slices.BinarySearch(byName, name)
		s.tieBreak = append(s.tieBreak, float64(place)/float64(len(byName)))
	}
	return s
}

func (s *consolidationSimulation) load(pod int) int {
	node := s.nodes.domainOf[pod]
	return max(1, int(s.candidates[pod].Signal)-int(s.initial[node]-s.nodes.counts[node]))
}

func (s *consolidationSimulation) Value(pod int) (float64, bool) {
	return float64(s.load(pod)) + s.tieBreak[s.nodes.domainOf[pod]], s.candidates[pod].HasSignal
}

func (s *consolidationSimulation) Reason(pod int) string {
	if !s.candidates[pod].HasSignal {
		return "its node cannot be removed"
	}
	return fmt.Sprintf("node %s is about %s from empty", s.nodes.name(pod), text.Count(s.load(pod), "pod"))
}
