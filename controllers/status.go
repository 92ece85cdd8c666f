package controllers

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
)

const (
	reasonPaused  = "Paused"
	reasonWriting = "Writing"

	// statusBudget leaves a wide margin to etcd's 1.5 MiB.
	statusBudget  = 768 << 10
	longestReason = 120
	// entryOverhead is the JSON around one pod's strings.
	entryOverhead = 64
)

// description is what a group's PodGroupCost should be.
type description struct {
	// known is false when there is nothing to say yet; status is nil when there should be no object.
	known  bool
	status *v1alpha1.PodGroupCostStatus
	// optional is true when the object is to be kept current if it exists, but not made.
	optional bool
	// moving is true when the status is about to change again.
	moving bool
}

// describe plans the group once more, with reasons, away from the workers that write pods.
func (r *reconciler) describe(key snapshot.GroupKey, exists bool) description {
	rules, last, group := r.watches.policy.load(), r.groups.outcomeOf(key), r.index.Group(key)
	switch {
	case rules == nil || group.Owner != nil && group.Owner.Deleting:
		return description{}
	case len(group.Members) == 0:
		return description{known: true}
	case last.state == "" || !exists && group.Owner == nil && snapshot.IsStandard(key.OwnerKey().GroupKind):
		return description{}
	}
	plan := planner.Make(planner.Request{
		Policy: rules, Group: group, Now: time.Now(), Signals: r.pollers.Readings, StayWithdrawn: last.stayWithdrawn, Detail: planner.WithReasons,
	})
	status := statusOf(group, &plan)
	described := description{known: true, status: status}
	switch {
	case plan.Skip != nil && plan.Skip.NeedsAttention():
		status.Conditions = notReady(string(plan.Skip.Reason), plan.Skip.Message, v1alpha1.ConditionStalled)
	case plan.Skip != nil:
		status.Conditions, described.optional = notReady(string(plan.Skip.Reason), plan.Skip.Message), true
	case len(plan.Writes) == 0:
		status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: stateRanked, Message: "The pods carry these costs"}}
		described.moving = group.Shrinking()
	case last.obstacle.reason == reasonPaused:
		status.Conditions = notReady(last.obstacle.reason, last.obstacle.message)
	case last.obstacle.reason != "":
		status.Conditions = notReady(last.obstacle.reason, last.obstacle.message, v1alpha1.ConditionStalled)
	default:
		status.Conditions, described.moving = notReady(reasonWriting, "The costs are being written", v1alpha1.ConditionReconciling), true
	}
	return described
}

func notReady(reason, message string, alsoTrue ...string) []metav1.Condition {
	conditions := []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: text.Escape(message)}}
	for _, kind := range alsoTrue {
		conditions = append(conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: reason, Message: text.Escape(message)})
	}
	return conditions
}

func statusOf(group *snapshot.Group, plan *planner.Plan) *v1alpha1.PodGroupCostStatus {
	status := &v1alpha1.PodGroupCostStatus{Owner: group.Key.Owner.Kind + "/" + group.Key.Owner.Name, PodCount: int32(len(group.Members))}
	if plan.Profile != nil {
		status.Profile = plan.Profile.Name
	}
	if plan.Skip != nil {
		return status
	}
	var ready []types.UID
	size := 0
	for _, place := range plan.Order {
		pod := place.Pod
		if pod.Serving() {
			ready = append(ready, pod.UID)
		}
		reason := place.Reason
		if place.Ranker != "" {
			reason = place.Ranker + ": " + reason
		}
		entry := v1alpha1.RankedPod{Name: pod.Name, UID: pod.UID, Node: pod.NodeName, Cost: place.Cost, Reason: text.Shorten(text.Escape(reason), longestReason)}
		size += entryOverhead + len(entry.Name) + len(entry.UID) + len(entry.Node) + len(entry.Reason)
		if status.Truncated = size > statusBudget; !status.Truncated {
			status.Pods = append(status.Pods, entry)
		}
	}
	status.Fingerprint = v1alpha1.Fingerprint(ready)
	return status
}
