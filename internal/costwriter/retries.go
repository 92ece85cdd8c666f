package costwriter

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/rankers"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 5 * time.Minute
	// failuresBeforePause ends a round, so that a rule which denies a whole group is not tried on each pod.
	failuresBeforePause = 5
	// attemptsBeforeReport keeps a passing fault from raising an event.
	attemptsBeforeReport = 3
	// attemptsWhileAway caps the backoff at 4 s while no API server answers. Those attempts burden
	// nobody, and the writes should go on soon after it is back.
	attemptsWhileAway = 5
	// conflictPatience is how long to wait for the watch to bring a pod's newer version.
	conflictPatience = 30 * time.Second
)

// retries holds a group's failed writes, from one plan to the next.
type retries struct {
	failures map[types.UID]*failure
	// streak counts the failures since the last success or pause, and pauses those since the last success.
	streak, pauses int
	pausedUntil    time.Time
}

type failure struct {
	outcome
	attempts int
	at       time.Time
	retryAt  time.Time
	// resourceVersion is that of the failed attempt. After a conflict it is useless to send it again.
	resourceVersion string
}

func backoff(attempts int) time.Duration { return min(longestRetry, firstRetry<<min(attempts-1, 20)) }

// keepOnly forgets the failures of pods that a new plan does not write.
func (r *retries) keepOnly(writes []planner.Write) {
	kept := map[types.UID]*failure{}
	for _, write := range writes {
		if failed := r.failures[write.Pod.UID]; failed != nil {
			kept[write.Pod.UID] = failed
		}
	}
	if len(kept) == 0 {
		*r = retries{}
		return
	}
	r.failures = kept
}

// postpones reports whether the pod must not be tried yet.
func (r *retries) postpones(pod *rankers.Pod, now time.Time) bool {
	failed := r.failures[pod.UID]
	switch {
	case now.Before(r.pausedUntil):
		return true
	case failed == nil:
		return false
	case failed.result == resultConflict && failed.resourceVersion == pod.ResourceVersion && now.Sub(failed.at) < conflictPatience:
		failed.retryAt = now.Add(firstRetry)
		return true
	}
	return now.Before(failed.retryAt)
}

func (r *retries) record(pod *rankers.Pod, ended outcome, now time.Time) {
	if ended.err == nil {
		delete(r.failures, pod.UID)
		r.streak, r.pauses = 0, 0
		return
	}
	failed := &failure{outcome: ended, attempts: 1, at: now, resourceVersion: pod.ResourceVersion}
	if earlier := r.failures[pod.UID]; earlier != nil {
		failed.attempts += earlier.attempts
	}
	if ended.serverAway {
		failed.attempts = min(failed.attempts, attemptsWhileAway)
		// Failed pods wait for twice a pause.
		r.pauses = min(r.pauses, attemptsWhileAway-2)
	}
	failed.retryAt = now.Add(backoff(failed.attempts))
	if r.failures == nil {
		r.failures = map[types.UID]*failure{}
	}
	r.failures[pod.UID] = failed
	if ended.result == resultConflict {
		return
	}
	r.streak++
	if r.streak >= failuresBeforePause && len(r.failures) >= failuresBeforePause {
		r.pause(now)
	}
}

func (r *retries) pause(now time.Time) {
	r.streak = 0
	r.pauses++
	r.pausedUntil = now.Add(backoff(r.pauses))
	// Those that failed wait longer than the pause, so that the next round reaches other pods.
	later := now.Add(2 * backoff(r.pauses))
	for _, failed := range r.failures {
		if failed.retryAt.Before(later) {
			failed.retryAt = later
		}
	}
}

// nextAttempt returns when to try again, or zero if nothing failed.
func (r *retries) nextAttempt(now time.Time) (at time.Time) {
	if now.Before(r.pausedUntil) {
		return r.pausedUntil
	}
	for _, failed := range r.failures {
		if at.IsZero() || failed.retryAt.Before(at) {
			at = failed.retryAt
		}
	}
	return at
}

// fault returns an error that is worth reporting, the same one each time, or nil.
func (r *retries) fault() (fault error) {
	for _, failed := range r.failures {
		lasting := failed.result == resultDenied || failed.attempts >= attemptsBeforeReport
		if lasting && (fault == nil || failed.err.Error() < fault.Error()) {
			fault = failed.err
		}
	}
	return fault
}
