package builtin

import (
	"cmp"
	"fmt"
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
	return rankers.Traits{Signal: r.source, LowestFirst: true, ThenByNodeName: true}
}

type consolidationSimulation struct {
	candidates []rankers.Candidate
	// nodeOf is indexed by candidate.
	nodeOf []*emptying
}

type emptying struct {
	pods    []int
	removed int
}

func (nodeConsolidation) Start(group *rankers.Group) rankers.Simulation {
	s, nodes := &consolidationSimulation{candidates: group.Candidates}, map[string]*emptying{}
	for pod, c := range group.Candidates {
		if nodes[c.Pod.NodeName] == nil {
			nodes[c.Pod.NodeName] = &emptying{}
		}
		node := nodes[c.Pod.NodeName]
		node.pods, s.nodeOf = append(node.pods, pod), append(s.nodeOf, node)
	}
	return s
}

// load is 0 for a node that cannot be removed.
func (s *consolidationSimulation) load(pod int) int {
	if !s.candidates[pod].HasSignal {
		return 0
	}
	return max(1, int(s.candidates[pod].Signal)-s.nodeOf[pod].removed)
}

func (s *consolidationSimulation) Value(pod int) (float64, bool) {
	return float64(s.load(pod)), s.candidates[pod].HasSignal
}

func (s *consolidationSimulation) Class(pod int) rankers.Class { return rankers.Class(s.load(pod)) }

func (s *consolidationSimulation) Remove(pod int, reclassed func(int)) {
	s.nodeOf[pod].removed++
	for _, neighbour := range s.nodeOf[pod].pods {
		reclassed(neighbour)
	}
}

func (s *consolidationSimulation) Reason(pod int) string {
	if !s.candidates[pod].HasSignal {
		return "its node cannot be removed, so emptying it gains nothing"
	}
	return fmt.Sprintf("its node %s holds about %s, and the emptiest nodes are freed first", s.candidates[pod].Pod.NodeName, text.Count(s.load(pod), "pod"))
}
