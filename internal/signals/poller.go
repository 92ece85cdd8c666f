package signals

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// faultQuietPeriod is how long a source must be well before its next fault is reported.
const faultQuietPeriod = 10 * time.Minute

// poller keeps one signal's values current.
type poller struct {
	source
	signal   *policy.Signal
	clock    clock.WithTicker
	observer Observer
	// targets returns the pods to poll as they are now.
	targets func() []*rankers.Pod
	started time.Time
	// stop is nil until the poller runs. It is guarded by Pollers.mutex.
	stop context.CancelFunc
	// attempted is true once the first poll has ended, with values or not.
	attempted atomic.Bool

	mutex                sync.Mutex
	current              readings
	polls                int
	lastFresh, lastFault time.Time
	// faults holds each group's latest, or under the zero key that of a poll of all groups.
	faults map[snapshot.GroupKey]polledFault
}

type polledFault struct {
	err  error
	poll int
}

// pollsToKeepFault outlasts the polls that pass over a group whose pods are slow to answer.
const pollsToKeepFault = 10

func (p *poller) run(ctx context.Context) {
	ticker := p.clock.NewTicker(p.signal.Source.Schedule().Interval.Duration)
	defer ticker.Stop()
	poll := p.pollAtOnce
	if p.prober != nil {
		poll = p.pollEachPod
		defer p.prober.wait()
	}
	for {
		p.mutex.Lock()
		p.polls++
		maps.DeleteFunc(p.faults, func(_ snapshot.GroupKey, fault polledFault) bool { return p.polls-fault.poll > pollsToKeepFault })
		p.mutex.Unlock()
		poll(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C():
		}
	}
}

func (p *poller) pollAtOnce(ctx context.Context) {
	changed := sets.New[string]()
	if pods := p.targets(); len(pods) > 0 {
		schedule := p.signal.Source.Schedule()
		// A poll must not outlast the values that it is there to renew.
		bounded, cancel := context.WithTimeout(ctx, max(schedule.MaxAge.Duration, schedule.Interval.Duration))
		found, fault := p.collect(bounded, pods)
		cancel()
		p.store(ctx, snapshot.GroupKey{}, found, fault, changed)
	} else {
		p.noteFresh()
	}
	p.expireOlderThan(0, changed)
	p.attempted.Store(true)
	if changed.Len() > 0 {
		// Not the pods that were polled: one that joined meanwhile was planned with its node's old value.
		p.notify(p.targets(), changed)
	}
}

// pollEachPod does not wait for the answers. Each group's are stored when they are in.
func (p *poller) pollEachPod(ctx context.Context) {
	deliver := func(answers groupAnswers) {
		changed := sets.New[string]()
		// The first reading of a counter gives neither.
		if len(answers.found)+answers.failures > 0 {
			p.store(ctx, answers.group, answers.found, answers.fault(), changed)
		}
		if changed.Len() > 0 {
			p.observer.SignalChanged(answers.group, p.signal)
		}
		if answers.last {
			p.attempted.Store(true)
		}
	}
	p.prober.flush(deliver)
	expired := sets.New[string]()
	p.expireOlderThan(1, expired)
	pods := p.targets()
	p.notify(pods, expired)
	if p.prober.start(ctx, pods, deliver) {
		return
	}
	if len(pods) == 0 {
		p.noteFresh()
	} else {
		p.store(ctx, snapshot.GroupKey{}, nil, nil, expired)
	}
	p.attempted.Store(true)
}

// store takes what a poll found, adds the keys whose value changed, and reports a new spell of faults.
func (p *poller) store(ctx context.Context, group snapshot.GroupKey, found samples, fault error, changed sets.Set[string]) {
	now := p.clock.Now()
	p.mutex.Lock()
	usable, recordFault := p.record(p.current, found, reading{at: now, poll: p.polls}, changed)
	fault = cmp.Or(fault, recordFault)
	if usable > 0 || fault == nil {
		p.lastFresh = now
	}
	newSpell := fault != nil && now.Sub(p.lastFault) > max(faultQuietPeriod, p.maxAge)
	delete(p.faults, group)
	if fault != nil {
		p.lastFault, p.faults[group] = now, polledFault{fault, p.polls}
	}
	p.mutex.Unlock()
	if newSpell && ctx.Err() == nil {
		p.observer.SignalFailed(p.signal, fault)
	}
}

// expireOlderThan spares the values of this poll and of so many before it, whatever their age.
func (p *poller) expireOlderThan(polls int, changed sets.Set[string]) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.expire(p.current, p.clock.Now(), p.polls-polls, changed)
}

func (p *poller) notify(pods []*rankers.Pod, changed sets.Set[string]) {
	groups := sets.New[snapshot.GroupKey]()
	for _, pod := range pods {
		if changed.Has(p.key(pod)) {
			groups.Insert(snapshot.GroupOf(pod.Shape))
		}
	}
	for group := range groups {
		p.observer.SignalChanged(group, p.signal)
	}
}

// noteFresh is for a poll with no pod to ask, which is no reason for an alert.
func (p *poller) noteFresh() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.lastFresh = p.clock.Now()
}

func (p *poller) age() time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.clock.Since(cmp.Or(p.lastFresh, p.started))
}

func (p *poller) readingsOf(members []rankers.Candidate) readings {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	found := make(readings, len(members))
	for _, member := range members {
		if value, present := p.current[p.key(member.Pod)]; present {
			found[p.key(member.Pod)] = value
		}
	}
	return found
}
