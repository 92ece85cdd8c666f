package builtin

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

type nodePoolsArgs struct {
	// Pools are in the order in which to keep them. A node is in the first that selects it.
	Pools []nodePoolArgs `json:"pools"`
}

type nodePoolArgs struct {
	Selector *metav1.LabelSelector `json:"selector"`
	// MaxPods is how many of a group's pods the pool is meant to hold; without it, any number.
	MaxPods *int32 `json:"maxPods"`
}

// nodePools deletes the pods in no pool, then those above a pool's maxPods, then the last pool's, and so on.
type nodePools struct{ pools []nodePool }

type nodePool struct {
	selector labels.Selector
	maxPods  int32
}

var _ rankers.Dependent = nodePools{}

func newNodePools(args nodePoolsArgs, path *field.Path) (rankers.Ranker, field.ErrorList) {
	var ranker nodePools
	var faults field.ErrorList
	if path = path.Child("pools"); len(args.Pools) == 0 {
		faults = append(faults, field.Required(path, "list the pools, the one to keep longest first"))
	}
	for i, pool := range args.Pools {
		selector, wrong := compileSelector(path.Index(i).Child("selector"), pool.Selector)
		maxPods := ptr.Deref(pool.MaxPods, math.MaxInt32)
		if faults = append(faults, wrong...); pool.Selector == nil {
			faults = append(faults, field.Required(path.Index(i).Child("selector"), "give a node selector, or {} for all other nodes"))
		}
		if maxPods < 0 {
			faults = append(faults, field.Invalid(path.Index(i).Child("maxPods"), maxPods, "must not be negative"))
		}
		ranker.pools = append(ranker.pools, nodePool{selector, maxPods})
	}
	return ranker, faults
}

func (nodePools) Traits() rankers.Traits { return rankers.Traits{Reads: rankers.NodeLabels} }

type nodePoolsSimulation struct {
	pools []nodePool
	// poolOf is indexed by candidate, and held by pool.
	poolOf []int
	held   []int32
}

func (r nodePools) Start(group *rankers.Group) rankers.Simulation {
	s := &nodePoolsSimulation{pools: r.pools, held: make([]int32, len(r.pools))}
	for _, c := range slices.Concat(group.Candidates, group.Kept) {
		pool := slices.IndexFunc(r.pools, func(pool nodePool) bool { return c.Node != nil && pool.selector.Matches(c.Node.Labels) })
		if s.poolOf = append(s.poolOf, pool); pool != outside {
			s.held[pool]++
		}
	}
	return s
}

func (s *nodePoolsSimulation) overfull(pool int) bool { return s.held[pool] > s.pools[pool].maxPods }

func (s *nodePoolsSimulation) Value(pod int) (float64, bool) {
	switch pool := s.poolOf[pod]; {
	case pool == outside:
		return float64(2 * len(s.pools)), true
	case s.overfull(pool):
		return float64(len(s.pools) + pool), true
	default:
		return float64(pool), true
	}
}

func (s *nodePoolsSimulation) Class(pod int) rankers.Class { return rankers.Class(s.poolOf[pod] + 1) }

func (s *nodePoolsSimulation) Remove(pod int, _ func(int)) {
	if pool := s.poolOf[pod]; pool != outside {
		s.held[pool]--
	}
}

func (s *nodePoolsSimulation) Reason(pod int) string {
	pool := s.poolOf[pod]
	if pool == outside {
		return "its node is in none of the listed pools"
	}
	in := fmt.Sprintf("its node is in pool %d (%s)", pool+1, cmp.Or(s.pools[pool].selector.String(), "all other nodes"))
	if s.overfull(pool) {
		return in + ", which holds more than its " + text.Count(int(s.pools[pool].maxPods), "pod")
	}
	return in + ", and later pools go first"
}
