package planner

import "math"

// Every order made here is right: each pod is a best victim in its turn. They differ in how they use
// ties, and so in how many published costs they keep.

// cheapestOrder returns the pods in deletion order, with their costs.
func (c *contest) cheapestOrder(space costSpace) (order []int, costs []int32) {
	order = c.play(setAside)
	costs, rewrites := c.price(order, space)
	// Setting aside is poor when one pod must jump far forward.
	if rewrites > 2 {
		other := c.play(pullForward)
		if otherCosts, otherRewrites := c.price(other, space); otherRewrites < rewrites {
			return other, otherCosts
		}
	}
	return order, costs
}

// price returns an order's costs, and how many published ones they replace.
func (c *contest) price(order []int, space costSpace) (costs []int32, rewrites int) {
	published := make([]int32, len(order))
	for at, pod := range order {
		published[at] = publishedCost(c.pods[pod].Pod)
	}
	costs = space.assign(published)
	for at, cost := range costs {
		if published[at] != 0 && published[at] != cost {
			rewrites++
		}
	}
	return costs, rewrites
}

// departure picks a victim when neither a new pod nor next, the published order's choice, is a best one.
// It returns where the published order goes on.
type departure func(best []*class, next int) (victim, resume int)

func (c *contest) play(depart departure) []int {
	f := c.start()
	order := make([]int, 0, len(c.pods))
	next := c.unpublished
	for range c.pods {
		for next < len(c.pods) && f.classOf[next] == nil {
			next++
		}
		best := f.bestVictims()
		victim := earliest(best, 0)
		if victim >= c.unpublished {
			if victim = earliest(best, next); victim != next {
				victim, next = depart(best, next)
			}
		}
		order = append(order, victim)
		f.remove(victim)
	}
	return order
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

// setAside fills the hole with a pod that was passed over, or else passes over pods until one is a best victim.
func setAside(best []*class, next int) (victim, resume int) {
	if victim = earliest(best, 0); victim < next {
		return victim, next
	}
	return victim, victim + 1
}

// pullForward takes the best victim with the highest published cost, which leaves its hole where it disturbs least.
func pullForward(best []*class, next int) (victim, resume int) {
	for _, c := range best {
		victim = max(victim, c.last())
	}
	return victim, next
}
