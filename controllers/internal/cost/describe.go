package cost

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/controllers/internal/status"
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

// describe plans the group once more, with reasons, away from the workers that write pods.
func (r *reconciler) describe(key snapshot.GroupKey, exists bool) status.Description {
	rules, last, group := r.policy(), r.groups.outcomeOf(key), r.index.Group(key)
	switch {
	case rules == nil || group.Owner != nil && group.Owner.Deleting:
		return status.Description{}
	case len(group.Members) == 0:
		return status.Description{Known: true}
	case last.state == "" || !exists && group.Owner == nil && snapshot.IsStandard(key.OwnerKey().GroupKind):
		return status.Description{}
	}
	plan := planner.Make(planner.Request{
		Policy: rules, Snapshot: r.index.Snapshot(key, rules.Reads), Now: time.Now(), Signals: r.pollers.Readings(group.Members), StayWithdrawn: last.stayWithdrawn, Detail: planner.WithReasons,
	})
	order := statusOf(group, &plan)
	described := status.Description{Known: true, Status: order}
	switch {
	case plan.Skip != nil && plan.Skip.NeedsAttention():
		order.Conditions = notReady(string(plan.Skip.Reason), plan.Skip.Message, v1alpha1.ConditionStalled)
	case plan.Skip != nil:
		order.Conditions, described.Optional = notReady(string(plan.Skip.Reason), plan.Skip.Message), true
	case len(plan.Writes) == 0:
		order.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: stateRanked, Message: "The pods carry these costs"}}
		described.Moving = group.Shrinking()
	case last.obstacle.reason == reasonPaused:
		order.Conditions = notReady(last.obstacle.reason, last.obstacle.message)
	case last.obstacle.reason != "":
		order.Conditions = notReady(last.obstacle.reason, last.obstacle.message, v1alpha1.ConditionStalled)
	default:
		order.Conditions, described.Moving = notReady(reasonWriting, "The costs are being written", v1alpha1.ConditionReconciling), true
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
	order := &v1alpha1.PodGroupCostStatus{Owner: group.Key.Owner.Kind + "/" + group.Key.Owner.Name, PodCount: int32(len(group.Members))}
	if plan.Profile != nil {
		order.Profile = plan.Profile.Name
	}
	if plan.Skip != nil {
		return order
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
		if order.Truncated = size > statusBudget; !order.Truncated {
			order.Pods = append(order.Pods, entry)
		}
	}
	order.Fingerprint = v1alpha1.Fingerprint(ready)
	return order
}
