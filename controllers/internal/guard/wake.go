package guard

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
)

const (
	writesTimeout = 10 * time.Second
	// longestWakeDelay bounds the backoff for a controller that is woken and takes no pod.
	longestWakeDelay = 2 * time.Minute
)

var errNothingToWrite = errors.New("no pod of the group has a cost that Downrank may change")

// wakeUp is writes that are under way. After a refusal the controller's own retries soon lie minutes
// apart, but any change to one of its pods brings one at once.
type wakeUp struct {
	done   chan struct{}
	stored atomic.Bool
	// err is valid once done is closed.
	err error
}

func (w *wakeUp) succeeded() bool { return w.stored.Load() || closed(w.done) && w.err == nil }

// interrupted is true if the operator stopped meanwhile. The next leader then wakes the controller.
func (w *wakeUp) interrupted() bool { return closed(w.done) && errors.Is(w.err, context.Canceled) }

func (s *scaleDown) mayWrite(rules *policy.Policy) bool {
	return s.guard.leads() && !rules.Paused && !s.guard.DryRun
}

// wake starts the writes, or with none one that changes no order. Writes that are under way do as well.
func (s *scaleDown) wake(ctx context.Context, rules *policy.Policy, writes []planner.Write) {
	if s.writes != nil {
		return
	}
	if len(writes) == 0 {
		writes = planner.WakingWrite(s.request(rules, s.admittedPods()), s.profile)
	}
	w := &wakeUp{done: make(chan struct{}), err: errNothingToWrite}
	s.writes = w
	s.show()
	s.guard.running.Go(func() {
		defer s.notify()
		defer close(w.done)
		ctx, cancel := context.WithTimeout(ctx, writesTimeout)
		defer cancel()
		if len(writes) > 0 {
			w.err = s.guard.Writer.WriteNow(ctx, writes, func() { w.stored.Store(true) })
		}
	})
}

// noteWrites takes the result of writes that have ended.
func (s *scaleDown) noteWrites() {
	if s.writes == nil || !closed(s.writes.done) {
		return
	}
	if s.canWake = s.writes.succeeded(); s.writes.err != nil && !s.writes.interrupted() {
		s.log.Error(s.writes.err, "The guard cannot write a cost")
	}
	s.writes = nil
}

// tick wakes the controller if there is a pod that it would be allowed to take.
func (s *scaleDown) tick(ctx context.Context, rules *policy.Policy, j *judgement) {
	s.follow(j)
	mayGo := j.free >= 0 || len(j.held) == 0
	for _, pod := range s.refused {
		mayGo = mayGo || j.Ranks(pod) && j.verdictOn(pod).Outcome != refused
	}
	switch {
	case !mayGo:
		s.wakes, s.nextWake = 0, time.Time{}
	case !s.now().Before(s.nextWake) && s.writes == nil:
		// The first few come at each tick, so that one follows the end of the patience.
		s.nextWake = s.now().Add(min(longestWakeDelay, 100*time.Millisecond<<min(s.wakes, 12)))
		s.wakes++
		s.wake(ctx, rules, j.Writes(sets.KeySet(s.refused)))
	}
}
