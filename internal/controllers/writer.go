package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

const (
	// turnLength is how long a group holds a worker before others in the queue get theirs.
	turnLength   = 100 * time.Millisecond
	writeTimeout = 30 * time.Second
)

// The results of a write, as metric labels.
const (
	resultWritten   = "written"
	resultGone      = "gone"
	resultConflict  = "conflict"
	resultDenied    = "denied"
	resultThrottled = "throttled"
	resultError     = "error"
)

var writeResults = []string{resultWritten, resultGone, resultConflict, resultDenied, resultThrottled, resultError}

// costWriter is the only place where the operator changes a pod.
type costWriter struct {
	pods    metadata.Interface
	index   *snapshot.Index
	limiter *rate.Limiter
}

// turn sends pending writes in order for a short while. It reports whether it met a pod whose cost
// is no longer what the plan saw.
func (w *costWriter) turn(ctx context.Context, pending *pendingWrites, urgent bool, interrupted func() bool) (stale bool) {
	ends := time.Now().Add(turnLength)
	for first := true; len(pending.queue) > 0 && (first || time.Now().Before(ends) && !interrupted()); first = false {
		write := pending.queue[0]
		current := w.index.Pod(types.NamespacedName{Namespace: write.Pod.Namespace, Name: write.Pod.Name})
		switch {
		case current == nil || current.UID != write.Pod.UID || !current.Active() || current.Cost != write.Pod.Cost:
			stale = true
			delete(pending.failures, write.Pod.UID)
		case pending.postponed(current):
		case !w.acquire(ctx, urgent, ends):
			return stale
		default:
			write.Pod = current
			result, err := w.send(ctx, write)
			if ctx.Err() != nil {
				return stale
			}
			if err != nil {
				w.index.AbandonCost(current)
			}
			writes.WithLabelValues(result).Inc()
			pending.record(current, result, err)
		}
		pending.advance()
	}
	return stale
}

// acquire takes a token. Urgent writes reserve theirs, while the backlog takes only those left over.
func (w *costWriter) acquire(ctx context.Context, urgent bool, giveUp time.Time) bool {
	if urgent {
		return w.limiter.Wait(ctx) == nil
	}
	for !w.limiter.Allow() {
		if ctx.Err() != nil || time.Now().After(giveUp) {
			return false
		}
		// Sleeping for most of a burst keeps the cap in use with few wake-ups.
		time.Sleep(min(turnLength, time.Duration(float64(w.limiter.Burst())/float64(w.limiter.Limit())*float64(time.Second)/2)))
	}
	return true
}

func (w *costWriter) send(ctx context.Context, write planner.Write) (result string, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	pod := write.Pod
	w.index.ExpectCost(pod, write.Result())
	written, err := PatchCost(ctx, w.pods, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.UID, pod.ResourceVersion, pod.Cost, write.Cost)
	switch {
	case err == nil:
		if cost := snapshot.CostOf(written.Annotations); cost != write.Result() {
			// Trying again at once would loop against the webhook.
			return resultDenied, fmt.Errorf("pod %s: an admission webhook changed the cost that was written", pod.Name)
		}
		w.index.ConfirmCost(pod, write.Result(), written.ResourceVersion)
		return resultWritten, nil
	case apierrors.IsNotFound(err):
		return resultGone, nil
	case apierrors.IsConflict(err):
		result = resultConflict
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		result = resultDenied
	case apierrors.IsTooManyRequests(err):
		result = resultThrottled
	default:
		result = resultError
	}
	return result, fmt.Errorf("pod %s: %w", pod.Name, err)
}

// PatchCost sets a pod's cost, or with cost 0 removes what Downrank wrote. The UID and the resource
// version make it fail on a pod that was replaced, or whose cost someone has set since it was read.
func PatchCost(ctx context.Context, client metadata.Interface, name types.NamespacedName, uid types.UID, resourceVersion string, current rankers.Cost, cost int32) (*metav1.PartialObjectMetadata, error) {
	var value *string
	if cost != 0 {
		value = new(strconv.Itoa(int(cost)))
	}
	var patch struct {
		Metadata struct {
			UID             types.UID          `json:"uid"`
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.ResourceVersion = uid, resourceVersion
	patch.Metadata.Annotations = map[string]*string{v1alpha1.WrittenCostAnnotation: value}
	if cost != 0 || current.Origin == rankers.OwnCost {
		patch.Metadata.Annotations[v1alpha1.CostAnnotation] = value
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(name.Namespace).
		Patch(ctx, name.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "downrank"})
}
