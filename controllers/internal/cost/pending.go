package cost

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
)

// pendingWrites is what remains of a plan.
type pendingWrites struct {
	queue []planner.Write
	// done counts the writes since the group was last settled.
	done     int
	failures map[types.UID]*failure
	// streak counts failures since the last success; pausedUntil follows from it.
	streak      int
	pausedUntil time.Time
}

type failure struct {
	err      error
	result   string
	attempts int
	retryAt  time.Time
	// resourceVersion is that of the failed attempt. After a conflict it is useless to send it again.
	resourceVersion string
	giveInAt        time.Time
}

func backoff(attempts int) time.Duration { return min(longestRetry, firstRetry<<min(attempts-1, 20)) }

// replace takes a new plan's writes, and keeps the failures of the pods that are still in it.
func (p *pendingWrites) replace(writes []planner.Write) {
	earlier := p.failures
	p.queue, p.failures = writes, nil
	for _, write := range writes {
		if failed := earlier[write.Pod.UID]; failed != nil {
			p.fail(write.Pod.UID, failed)
		}
	}
	if len(p.failures) == 0 {
		p.streak, p.pausedUntil = 0, time.Time{}
	}
}

func (p *pendingWrites) fail(uid types.UID, failed *failure) {
	if p.failures == nil {
		p.failures = map[types.UID]*failure{}
	}
	p.failures[uid] = failed
}

func (p *pendingWrites) advance() {
	if p.queue = p.queue[1:]; len(p.queue) == 0 {
		p.queue = nil
	}
}

// failing reports whether the group as a whole is refused, rather than one pod or one attempt.
func (p *pendingWrites) failing() bool { return p.streak > 0 && len(p.failures) > 1 }

// postponed reports whether the pod must not be tried yet.
func (p *pendingWrites) postponed(pod *rankers.Pod) bool {
	now, failed := time.Now(), p.failures[pod.UID]
	switch {
	case now.Before(p.pausedUntil):
		return true
	case failed == nil:
		return false
	case failed.result == resultConflict && failed.resourceVersion == pod.ResourceVersion && now.Before(failed.giveInAt):
		failed.retryAt = now.Add(firstRetry)
		return true
	}
	return now.Before(failed.retryAt)
}

func (p *pendingWrites) record(pod *rankers.Pod, result string, err error) {
	if err == nil {
		delete(p.failures, pod.UID)
		p.done, p.streak = p.done+1, 0
		return
	}
	now := time.Now()
	failed := &failure{err: err, result: result, attempts: 1, resourceVersion: pod.ResourceVersion, giveInAt: now.Add(ownerDeadline)}
	if earlier := p.failures[pod.UID]; earlier != nil {
		failed.attempts += earlier.attempts
	}
	failed.retryAt = now.Add(backoff(failed.attempts))
	p.fail(pod.UID, failed)
	if result == resultConflict {
		return
	}
	if p.streak++; p.streak%failuresBeforePause == 0 && len(p.failures) >= failuresBeforePause {
		p.pausedUntil = now.Add(backoff(p.streak / failuresBeforePause))
		// Those that failed wait longer than the pause, so that the next round reaches other pods.
		for _, each := range p.failures {
			if later := now.Add(2 * time.Until(p.pausedUntil)); each.retryAt.Before(later) {
				each.retryAt = later
			}
		}
	}
}

// nextRetry returns when to try the failed writes again, or zero, and a fault that is worth reporting.
func (p *pendingWrites) nextRetry() (at time.Time, fault error) {
	for _, failed := range p.failures {
		at = earliest(at, failed.retryAt)
		lasting := failed.result == resultDenied || failed.attempts >= attemptsBeforeReport
		if lasting && (fault == nil || failed.err.Error() < fault.Error()) {
			fault = failed.err
		}
	}
	if time.Now().Before(p.pausedUntil) {
		at = p.pausedUntil
	}
	if soonest := time.Now().Add(shortestGather); !at.IsZero() && at.Before(soonest) {
		at = soonest
	}
	return at, fault
}
