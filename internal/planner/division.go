package planner

import (
	"cmp"
	"slices"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers"
)

// division splits a group by who decides each pod's turn.
type division struct {
	// first go before the ranked pods, and last after them, whatever Downrank writes.
	first, last []rankers.Candidate
	// ranked is in the order that breaks ties: pods with no cost, youngest first, then the published order.
	ranked []rankers.Candidate
	// unpublished is the number of ranked pods with no cost.
	unpublished int
	space       costSpace
	// lowestForeign is the pod with the lowest positive foreign cost, if that is within Downrank's range.
	lowestForeign *rankers.Pod
	highestOwn    int32
}

// publishedCost is 0 for a pod with no cost of Downrank's.
func publishedCost(pod *rankers.Pod) int32 {
	if pod.Cost.Origin == rankers.OwnCost {
		return pod.Cost.Value
	}
	return 0
}

// ignoresCost reports whether the pod's controller takes it ahead of its like, whatever their costs.
func ignoresCost(request Request, pod *rankers.Pod) bool {
	if set := request.Group.CloneSet; set != nil {
		return set.Named(pod) || !request.Group.Available(pod, request.Now)
	}
	return !pod.Serving()
}

func divide(request Request, profile *policy.Profile) division {
	members, overwrite := request.Group.Members, profile.OverwriteForeignCosts
	d := division{ranked: make([]rankers.Candidate, 0, len(members)), space: costSpace{ceiling: v1alpha1.MaxCost}}
	for _, member := range members {
		pod := member.Pod
		foreign := pod.Cost.Origin == rankers.ForeignCost && !overwrite
		d.highestOwn = max(d.highestOwn, publishedCost(pod))
		// An unready pod's cost counts as well, or a readiness flap would bring Downrank back and forth.
		if value := pod.Cost.Value; foreign && value > 0 && value <= v1alpha1.MaxCost &&
			(value <= d.space.ceiling || value == d.space.ceiling+1 && pod.Name < d.lowestForeign.Name) {
			d.lowestForeign, d.space.ceiling = pod, value-1
		}
		switch {
		case ignoresCost(request, pod) || foreign && pod.Cost.Value <= 0 || needsNoCostYet(request, profile, member):
			d.first = append(d.first, member)
			if cost := publishedCost(pod); cost != 0 {
				d.space.taken = append(d.space.taken, cost)
			}
		case foreign:
			d.last = append(d.last, member)
		default:
			d.ranked = append(d.ranked, member)
			if publishedCost(pod) == 0 {
				d.unpublished++
			}
		}
	}
	slices.Sort(d.space.taken)
	d.space.taken = slices.Compact(d.space.taken)
	slices.SortFunc(d.ranked, func(a, b rankers.Candidate) int {
		if order := cmp.Compare(publishedCost(a.Pod), publishedCost(b.Pod)); order != 0 {
			return order
		}
		if order := b.Pod.Created.Compare(a.Pod.Created); order != 0 {
			return order
		}
		return cmp.Compare(a.Pod.Name, b.Pod.Name)
	})
	return d
}

// conflicts reports whether a positive foreign cost would not outlive Downrank's values: those in place,
// or with none, those of a first plan. Squeezing under a writer whose next value may be lower would
// rewrite the group each time.
func (d *division) conflicts() bool {
	return d.lowestForeign != nil &&
		(cmp.Or(d.highestOwn, v1alpha1.MaxCost/4*3) > d.space.ceiling || int(d.space.ceiling) < len(d.ranked)+len(d.space.taken))
}
