package planner

import (
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/rankers"
)

// Activity is what a pod's hint and signals say that it is doing.
type Activity struct {
	Busy bool
	// Unknown is true for a pod that is not known to be busy, and for which a signal has no value.
	Unknown bool
	// Reason says why the pod is busy.
	Reason string
}

// ActivityOf needs only the request's signals and time.
func ActivityOf(request Request, profile *policy.Profile, member rankers.Candidate) (activity Activity) {
	for _, ranker := range profile.Rankers {
		if !ranker.MarksBusy {
			continue
		}
		candidate := withSignal([]rankers.Candidate{member}, ranker.Signal, request.Signals)[0]
		value, known := ranker.Independent.Value(candidate, request.Now)
		if known && value > 0 {
			return Activity{Busy: true, Reason: ranker.Independent.Reason(candidate, request.Now)}
		}
		activity.Unknown = activity.Unknown || !known
	}
	return activity
}
