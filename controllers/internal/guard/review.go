package guard

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/downrank/downrank/internal/panics"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// The API server waits for 3 s. A standby must hear from the leader before its own time is up.
const (
	reviewDeadline    = 2700 * time.Millisecond
	forwardedDeadline = 2400 * time.Millisecond
)

// podIdentity is all that is taken from a request, beside its user. Callers are not authenticated.
type podIdentity struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
}

// Handle implements admission.Handler.
func (g *Guard) Handle(ctx context.Context, request admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, reviewDeadline)
	defer cancel()
	began, result := g.Clock.Now(), admit(unguarded)
	if pod, checked := g.victimOf(request); checked {
		result = g.review(ctx, pod, true)
	}
	g.metrics.verdicts.WithLabelValues(string(result.Outcome), string(result.Reason)).Inc()
	g.metrics.seconds.Observe(g.Clock.Since(began).Seconds())
	if result.Outcome == refused {
		return admission.Denied(result.Message)
	}
	return admission.Allowed("")
}

// victimOf returns the pod, if the request is a scaling controller's DELETE. That of a whole collection,
// by which a namespace is emptied, has no name.
func (g *Guard) victimOf(request admission.Request) (pod podIdentity, checked bool) {
	pods := metav1.GroupVersionResource{Version: "v1", Resource: "pods"}
	if request.Operation != admissionv1.Delete || request.Resource != pods || request.SubResource != "" || request.Name == "" ||
		ptr.Deref(request.DryRun, false) || !slices.Contains(g.Users, request.UserInfo.Username) {
		return pod, false
	}
	var old struct {
		Metadata struct {
			UID types.UID `json:"uid"`
		} `json:"metadata"`
	}
	err := json.Unmarshal(request.OldObject.Raw, &old)
	return podIdentity{request.Namespace, request.Name, old.Metadata.UID}, err == nil
}

// review answers before the context ends. A panic would be answered with a denial, so it is caught.
func (g *Guard) review(ctx context.Context, identity podIdentity, mayForward bool) (result verdict) {
	err := panics.Catch(func() {
		var pod *rankers.Pod
		if pod, result = g.screen(identity); pod == nil {
			return
		}
		if mayForward && !g.leads() && g.Leader != nil {
			var answered bool
			if result, answered = g.Leader.ask(ctx, identity); answered {
				return
			}
		}
		result = await(ctx, g.submit(snapshot.GroupOf(pod.Shape), pod))
	})
	if err != nil {
		g.Log.Error(err, "The guard admits a pod that it cannot judge", "namespace", identity.Namespace, "pod", identity.Name)
		return failOpen(panicked)
	}
	return result
}

// screen returns the pod if it needs judging, or else the verdict.
func (g *Guard) screen(identity podIdentity) (*rankers.Pod, verdict) {
	rules := g.rules()
	switch {
	case !closed(g.Synced):
		return nil, failOpen(notSynced)
	case rules == nil:
		return nil, failOpen(noPolicy)
	case !rules.Guards():
		return nil, admit(unguarded)
	}
	pod := g.Index.Pod(types.NamespacedName{Namespace: identity.Namespace, Name: identity.Name})
	if pod == nil || pod.UID != identity.UID || !pod.Serving() {
		return nil, admit(notServing)
	}
	group := g.Index.Group(snapshot.GroupOf(pod.Shape))
	at := slices.IndexFunc(group.Members, func(member rankers.Candidate) bool { return member.Pod.UID == pod.UID })
	switch {
	case g.profileOf(rules, group) == nil:
		return nil, admit(unguarded)
	case at < 0 || evictedByNode(group.Members[at]):
		return nil, admit(notServing)
	case group.Owner == nil || group.Owner.Deleting:
		return nil, admit(notShrinking)
	}
	return pod, verdict{}
}

// evictedByNode reports whether the pod's node has gone, or throws it off. Where all controllers share one
// user, the DELETE may then be that of another than the one that scales.
func evictedByNode(member rankers.Candidate) bool {
	return member.Node == nil || slices.ContainsFunc(member.Node.Taints, func(taint corev1.Taint) bool {
		lasting := &rankers.Placement{Tolerations: slices.DeleteFunc(slices.Clone(member.Pod.Tolerations), func(t corev1.Toleration) bool { return t.TolerationSeconds != nil })}
		return taint.Effect == corev1.TaintEffectNoExecute && !lasting.Tolerates(&taint)
	})
}

// await holds a refusal back until its writes have ended, so that the controller's next try sees them.
// With none stored, nothing might wake the controller, and the pod is admitted.
func await(ctx context.Context, answer <-chan verdict) (result verdict) {
	select {
	case <-ctx.Done():
		return failOpen(timedOut)
	case result = <-answer:
	}
	if result.writes == nil {
		return result
	}
	select {
	case <-ctx.Done():
	case <-result.writes.done:
	}
	if !result.writes.succeeded() && !result.writes.interrupted() {
		return failOpen(writeFailed)
	}
	return result
}
