package cost

import (
	"time"
	"unique"

	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
)

// The reasons of a report, beside the planner's skip reasons and those of events.
const (
	Ranked  = "Ranked"
	Paused  = "Paused"
	Guarded = "Guarded"
)

// GroupReport is a group's last plan, and how far its writes have got. It never changes. One is kept for
// every group, so it holds nothing that the index has.
type GroupReport struct {
	// Profile is empty if none applies.
	Profile  string
	PodCount int
	// Skip is nil if the group is ranked.
	Skip *planner.Skip
	// Order holds all active pods of a ranked group, first victim first.
	Order []Place
	// UnwrittenSince is zero if the pods carry the plan's costs. Else it is when they last did.
	UnwrittenSince time.Time
	// Obstacle says what keeps the costs from being written, or is nil.
	Obstacle *Obstacle
	// forChange is false if the writes are for a cold start or a new policy.
	forChange bool
}

// Place is a pod's place in the order.
type Place struct {
	UID types.UID
	// Reason is shared, since most groups give the same few.
	Reason  unique.Handle[string]
	Cost    int32
	Serving bool
}

// Obstacle is a reason and a message, as in a condition.
type Obstacle struct{ Reason, Message string }

// longestReason keeps a custom ranker's words from filling the memory and the status.
const longestReason = 160

func reportOf(group *snapshot.Group, plan *planner.Plan) *GroupReport {
	report := &GroupReport{PodCount: len(group.Members), Skip: plan.Skip, Order: make([]Place, len(plan.Order))}
	if plan.Profile != nil {
		report.Profile = plan.Profile.Name
	}
	for i, place := range plan.Order {
		reason := place.Reason
		if place.Ranker != "" {
			reason = place.Ranker + ": " + reason
		}
		report.Order[i] = Place{
			UID: place.Pod.UID, Reason: unique.Make(text.Shorten(text.Escape(reason), longestReason)), Cost: place.Cost, Serving: place.Pod.Serving(),
		}
	}
	return report
}

// state is Ranked, or the reason why not.
func (r *GroupReport) state() string {
	switch {
	case r.Skip != nil:
		return string(r.Skip.Reason)
	case r.Obstacle != nil && r.Obstacle.Reason == events.Contended:
		return events.Contended
	}
	return Ranked
}
