package planner

import (
	"math"
	"slices"
)

// Every order made here is right: each pod is a best victim in its turn. They differ only in how they
// use ties, which decides how many published costs they keep.

// tactic is one way to use ties.
type tactic struct {
	// patient keeps new pods to fill holes in the published order. Otherwise they go as soon as they can.
	patient bool
	// pullsForward answers a hole by pulling a later pod into it, rather than by passing over many.
	pullsForward bool
	// hasty are published pods that go as soon as they can, since they must be rewritten anyway.
	hasty []int
}

// mostHasty bounds the work of looking for hasty pods at each step.
const mostHasty = 8

// offer is an order with its price.
type offer struct {
	order []int
	costs []int32
	// moved are the published pods that are out of order. rewrites also counts those renumbered to make room.
	moved    []int
	rewrites int
}

// cheapestOrder returns the pods in deletion order, with their costs.
func (c *contest) cheapestOrder(space costSpace) (order []int, costs []int32) {
	best := c.offer(tactic{pullsForward: true}, space)
	if best.rewrites > 1 || best.rewrites == 1 && c.unpublished > 0 {
		// On equal price this one wins, as the orders that it leaves are cheaper to change later.
		if other := c.offer(tactic{patient: true}, space); other.rewrites <= best.rewrites {
			best = other
		}
	}
	// A gap has run out. The pods that move may fit as well somewhere earlier, where there is room.
	if moved := len(best.moved); best.rewrites > moved && moved > 0 && moved <= mostHasty {
		if other := c.offer(tactic{pullsForward: true, hasty: best.moved}, space); other.rewrites < best.rewrites {
			best = other
		}
	}
	return best.order, best.costs
}

func (c *contest) offer(how tactic, space costSpace) offer {
	o := offer{order: c.play(how)}
	published := make([]int32, len(o.order))
	for at, pod := range o.order {
		published[at] = publishedCost(c.pods[pod].Pod)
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

func (c *contest) play(how tactic) []int {
	f := c.start()
	order := make([]int, 0, len(c.pods))
	// next is the published order's choice. The published pods that remain before it were passed over.
	next := c.unpublished
	for range c.pods {
		var victim int
		victim, next = f.pick(how, f.remainingFrom(next))
		order = append(order, victim)
		f.remove(victim)
	}
	return order
}

// pick returns a best victim, and where the published order goes on.
func (f *field) pick(how tactic, next int) (victim, resume int) {
	best := f.bestVictims()
	for _, pod := range how.hasty {
		if home := f.classOf[pod]; slices.Contains(best, home) && f.level[pod] == f.level[home.first()] {
			return pod, next
		}
	}
	first := earliest(best, 0)
	if first < f.unpublished && !how.patient {
		return first, next
	}
	ahead := earliest(best, next)
	switch {
	case ahead == next:
		return next, next
	case first < next:
		return first, next
	case !how.pullsForward || ahead == f.remainingFrom(next+1):
		return ahead, ahead
	}
	// The best victim with the highest published cost leaves its own hole where that disturbs least.
	for _, c := range best {
		victim = max(victim, c.last())
	}
	return victim, next
}

func (f *field) remainingFrom(pod int) int {
	for pod < len(f.pods) && f.classOf[pod] == nil {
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
