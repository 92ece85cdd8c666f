package cost

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

// reported is what a person has been told about a group, so that each trouble is told once while it lasts.
type reported struct {
	trouble    string
	writeFault bool
	withheld   int
	badHints   map[types.UID]string
}

func (r *reconciler) warn(ctx context.Context, workload snapshot.GroupKey, trouble obstacle) {
	logr.FromContextOrDiscard(ctx).Info("A group needs attention", "reason", trouble.reason, "message", trouble.message)
	if workload.Owner.Kind != "" {
		r.events.Warn(referenceTo(workload), trouble.reason, trouble.message)
	}
}

func (r *reconciler) reportPlan(ctx context.Context, group *snapshot.Group, plan *planner.Plan, work *groupWork, blocked obstacle) {
	var trouble obstacle
	switch {
	case plan.Skip != nil && plan.Skip.NeedsAttention():
		trouble = obstacle{string(plan.Skip.Reason), "Not ranked: " + plan.Skip.Message}
	case blocked.reason == events.Contended:
		trouble = blocked
	}
	if trouble.reason != "" && trouble.reason != work.reported.trouble {
		r.warn(ctx, group.Workload, trouble)
	}
	work.reported.trouble = trouble.reason
	if plan.Profile != nil && plan.Profile.Reads&rankers.PodHint != 0 {
		work.reported.badHints = r.reportHints(group, work.reported.badHints)
	}
}

func (r *reconciler) reportHints(group *snapshot.Group, known map[types.UID]string) (bad map[types.UID]string) {
	for _, member := range group.Members {
		pod := member.Pod
		if _, valid := pod.Hint(); valid || pod.RawHint == "" {
			continue
		}
		if bad == nil {
			bad = map[types.UID]string{}
		}
		if bad[pod.UID] = pod.RawHint; known[pod.UID] != pod.RawHint {
			r.events.Warn(&corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, events.InvalidHint,
				fmt.Sprintf("%s is %q, which is no 32-bit integer, and counts as absent", v1alpha1.HintAnnotation, text.Shorten(pod.RawHint, 100)))
		}
	}
	return bad
}

func (r *reconciler) reportWriteFault(ctx context.Context, work *groupWork, fault error) obstacle {
	if fault == nil {
		work.reported.writeFault = false
		return obstacle{}
	}
	trouble := obstacle{events.WriteFailed, text.Shorten("Cannot write a cost: "+fault.Error(), 1024)}
	if !work.reported.writeFault {
		work.reported.writeFault = true
		r.warn(ctx, work.workload, trouble)
	}
	return trouble
}

func referenceTo(key snapshot.GroupKey) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: key.Owner.APIVersion, Kind: key.Owner.Kind, Namespace: key.Namespace, Name: key.Owner.Name, UID: key.Owner.UID}
}
