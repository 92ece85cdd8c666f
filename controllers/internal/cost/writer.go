package cost

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/downrank/downrank/internal/costwriter"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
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
	written, err := costwriter.Patch(ctx, w.pods, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.UID, pod.ResourceVersion, pod.Cost, write.Cost)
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
