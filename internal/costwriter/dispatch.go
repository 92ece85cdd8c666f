package costwriter

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// Start sends writes until the context ends, and waits for those in flight.
func (w *Writer) Start(ctx context.Context) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	// The token comes first, so that it goes to whoever is due when it is there.
	for AwaitToken(ctx, w.Clock, w.limiter) {
		key, write, found := w.next()
		if found {
			w.limiter.AllowN(w.Clock.Now(), 1)
			sending.Go(func() {
				if ended := w.send(ctx, write); ctx.Err() == nil {
					w.finish(key, write.Pod, ended)
				}
			})
			continue
		}
		select {
		case <-ctx.Done():
		case <-w.wake:
		}
	}
	return nil
}

// AwaitToken waits by the given clock until the limiter has a token, and does not take it. It returns
// false if the context ends first.
func AwaitToken(ctx context.Context, clock clock.Clock, limiter *rate.Limiter) bool {
	for ctx.Err() == nil {
		missing := 1 - limiter.TokensAt(clock.Now())
		if missing <= 0 {
			return true
		}
		seconds := min(missing/float64(limiter.Limit()), time.Hour.Seconds())
		timer := clock.NewTimer(time.Duration(seconds*float64(time.Second)) + time.Microsecond)
		select {
		case <-ctx.Done():
			timer.Stop()
		case <-timer.C():
		}
	}
	return false
}

// next takes the write that is due, and counts it as in flight.
func (w *Writer) next() (key snapshot.GroupKey, write planner.Write, found bool) {
	var idle []snapshot.GroupKey
	defer func() {
		for _, each := range idle {
			w.OnIdle(each)
		}
	}()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for !w.paused {
		key, found = w.shares.next()
		if !found {
			break
		}
		group := w.groups[key]
		write, found = w.pop(group)
		if found {
			group.inFlight = true
			w.shares.begin(key)
			return key, write, true
		}
		w.shares.setIdle(key)
		idle = append(idle, key)
	}
	// A token is going spare, so nobody is behind anybody.
	if len(w.shares.byName) > 0 && w.shares.atRest() {
		w.shares = newShares()
	}
	return key, write, false
}

// pop passes over the writes that are out of date or must wait for a retry.
func (w *Writer) pop(group *groupWrites) (write planner.Write, found bool) {
	for len(group.queue) > 0 {
		write = group.queue[0]
		// The queue must not keep the records of pods that are done.
		group.queue[0] = planner.Write{}
		group.queue = group.queue[1:]
		current := w.Index.Pod(nameOf(write.Pod))
		switch {
		case current == nil || current.UID != write.Pod.UID || !current.Active() || current.Cost != write.Pod.Cost:
			// A pod that failed is planned again anyway, after its backoff.
			group.stale = group.stale || group.failures[write.Pod.UID] == nil
		case !group.postpones(current, w.Clock.Now()):
			write.Pod = current
			return write, true
		}
	}
	return planner.Write{}, false
}

func (w *Writer) finish(key snapshot.GroupKey, pod *rankers.Pod, ended outcome) {
	w.results.WithLabelValues(string(ended.result)).Inc()
	w.mutex.Lock()
	group := w.groups[key]
	group.inFlight = false
	group.record(pod, ended, w.Clock.Now())
	w.shares.end(key, ended.err != nil && ended.result != resultConflict)
	idle := len(group.queue) == 0
	if !idle {
		w.shares.setReady(key, w.leadOf(group))
	}
	w.mutex.Unlock()
	w.nudge()
	if idle {
		w.OnIdle(key)
	}
}
