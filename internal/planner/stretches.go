package planner

import (
	"math/rand/v2"
	"slices"
)

// A pod whose load changes leaves holes in the published order at each step of load that it crosses. No one
// holeFiller suits them all, and a wrong choice takes more writes further on. But two orders that have taken
// the same pods by some place can go on in the same ways. So a few tries choose by chance, and each stretch
// between two such places comes from the try that writes least in it.

const (
	// maxTries gets nearly all that a hundred would.
	maxTries = 8
	// triedVictims bounds the steps of all tries together, so a very large group gets fewer, or none.
	triedVictims = 8000
	// fewestToSearch is the number of rewrites from which a search is likely to save one.
	fewestToSearch = 4
	// maxPassedOver is how many pods a try may pass over, where pulling one forward takes a single write.
	maxPassedOver = 2
)

// cheaperStretches returns the proposal's order with some stretches replaced, or nil if none is cheaper.
func (r *ranking) cheaperStretches(given proposal, space costSpace) []int {
	if given.rewrites < fewestToSearch || r.sortedBy == nil {
		return nil
	}
	mixed := proposal{order: slices.Clone(given.order), costs: slices.Clone(given.costs)}
	// The seed is fixed, so that the same cluster always gets the same plan.
	ties := tieBreak{defersNewPods: true, chance: rand.New(rand.NewPCG(1, 1))}
	for range min(maxTries, triedVictims/len(r.pods)) {
		r.takeCheaperStretches(&mixed, r.propose(ties, space))
	}
	if slices.Equal(mixed.order, given.order) {
		return nil
	}
	return mixed.order
}

// takeCheaperStretches copies the stretches in which other writes less. Their costs then only tell
// which pods are written, and need not rise.
func (r *ranking) takeCheaperStretches(mixed *proposal, other proposal) {
	placeInOther := make([]int, len(other.order))
	for at, pod := range other.order {
		placeInOther[pod] = at
	}
	from, reach, saved := 0, 0, 0
	for at, pod := range mixed.order {
		if mixed.costs[at] != publishedCost(r.pods[pod].Pod) {
			saved++
		}
		if other.costs[at] != publishedCost(r.pods[other.order[at]].Pod) {
			saved--
		}
		if reach = max(reach, placeInOther[pod]); reach > at {
			continue
		}
		if saved > 0 {
			copy(mixed.order[from:], other.order[from:at+1])
			copy(mixed.costs[from:], other.costs[from:at+1])
		}
		from, saved = at+1, 0
	}
}
