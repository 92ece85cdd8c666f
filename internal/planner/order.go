package planner

import (
	"math"
	"slices"
)

// Every order made here is right: each pod is a best victim among those that remain. They differ only in how they
// use ties, which decides how many published costs they keep.

// tieBreak is one way to use ties.
type tieBreak struct {
	// defersNewPods keeps new pods to fill holes in the published order. Otherwise they go as soon as they can.
	defersNewPods bool
	// pullsForward answers a hole by pulling a later pod into it, rather than by passing over many.
	pullsForward bool
	// eager are published pods that go as soon as they can, since they must be rewritten anyway.
	eager []int
}

// maxEager bounds the work of looking for eager pods at each step.
const maxEager = 8

// proposal is an order with its price.
type proposal struct {
	order []int
	costs []int32
	// moved are the published pods that are out of order. rewrites also counts those renumbered to make room.
	moved    []int
	rewrites int
}

// cheapestOrder returns the pods in deletion order, with their costs.
func (r *ranking) cheapestOrder(space costSpace) (order []int, costs []int32) {
	best := r.propose(tieBreak{pullsForward: true}, space)
	if best.rewrites > 1 || best.rewrites == 1 && r.unpublished > 0 {
		// On equal price this one wins, as the orders that it leaves are cheaper to change later.
		if other := r.propose(tieBreak{defersNewPods: true}, space); other.rewrites <= best.rewrites {
			best = other
		}
	}
	// A gap has run out. The pods that move may fit as well somewhere earlier, where there is room.
	if moved := len(best.moved); best.rewrites > moved && moved > 0 && moved <= maxEager {
		if other := r.propose(tieBreak{pullsForward: true, eager: best.moved}, space); other.rewrites < best.rewrites {
			best = other
		}
	}
	return best.order, best.costs
}

func (r *ranking) propose(ties tieBreak, space costSpace) proposal {
	o := proposal{order: r.simulate(ties)}
	published := make([]int32, len(o.order))
	for at, pod := range o.order {
		published[at] = publishedCost(r.pods[pod].Pod)
	}
	var inOrder []bool
	o.costs, inOrder = space.assign(published)
	for at, cost := range o.costs {
		if published[at] != 0 && published[at] != cost {
			o.rewrites++
			if !inOrder[at] {
				o.moved = append(o.moved, o.order[at])
			}
		}
	}
	return o
}

func (r *ranking) simulate(ties tieBreak) []int {
	s := r.start()
	order := make([]int, 0, len(r.pods))
	// next is the published order's choice. The published pods that remain before it were passed over.
	next := r.unpublished
	for range r.pods {
		var victim int
		victim, next = s.pick(ties, s.remainingFrom(next))
		order = append(order, victim)
		s.remove(victim)
	}
	return order
}

// pick returns a best victim, and where the published order goes on.
func (s *scaleDown) pick(ties tieBreak, next int) (victim, resume int) {
	best := s.bestVictims()
	for _, pod := range ties.eager {
		if home := s.classOf[pod]; slices.Contains(best, home) && s.sortRank[pod] == s.sortRank[home.first()] {
			return pod, next
		}
	}
	first := earliest(best, 0)
	if first < s.unpublished && !ties.defersNewPods {
		return first, next
	}
	ahead := earliest(best, next)
	switch {
	case ahead == next:
		return next, next
	case first < next:
		return first, next
	case !ties.pullsForward || ahead == s.remainingFrom(next+1):
		return ahead, ahead
	}
	// The best victim with the highest published cost leaves its own hole where that disturbs least.
	for _, c := range best {
		victim = max(victim, c.last())
	}
	return victim, next
}

func (s *scaleDown) remainingFrom(pod int) int {
	for pod < len(s.pods) && s.classOf[pod] == nil {
		pod++
	}
	return pod
}

// earliest returns the first best victim at or after a place in the tie order, or MaxInt.
func earliest(best []*class, from int) int {
	found := math.MaxInt
	for _, c := range best {
		if first := c.first(); first >= from {
			found = min(found, first)
		} else if pod, ok := c.firstFrom(from); ok {
			found = min(found, pod)
		}
	}
	return found
}
