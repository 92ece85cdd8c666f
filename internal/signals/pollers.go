package signals

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

const (
	longestFirstWait = 2 * time.Minute
	// faultQuietPeriod is how long a source must be well before its next fault is news.
	faultQuietPeriod = 10 * time.Minute
)

// Observer hears from the pollers.
type Observer interface {
	// SignalChanged says that the value of one of the group's pods changed, came or expired.
	SignalChanged(group snapshot.GroupKey, signal *policy.Signal)
	// SignalFailed is called once for each spell of faults.
	SignalFailed(signal *policy.Signal, fault error)
}

// Pollers runs one poller for each signal of the policy, and none for a policy that has no signal.
type Pollers struct {
	access   Access
	observer Observer

	mutex   sync.Mutex
	rules   *policy.Policy
	running map[string]*poller
}

type poller struct {
	source
	signal  *policy.Signal
	stop    context.CancelFunc
	started time.Time

	// These are guarded by Pollers.mutex.
	current   readings
	polled    bool
	lastFresh time.Time
}

// NewPollers returns pollers of which none runs yet.
func NewPollers(access Access, observer Observer) *Pollers {
	return &Pollers{access: access, observer: observer, running: map[string]*poller{}}
}

// Follow starts and stops pollers to suit the policy. Those that it leaves unchanged keep their values.
func (p *Pollers) Follow(ctx context.Context, rules *policy.Policy) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.rules = rules
	unwanted := sets.KeySet(p.running)
	for _, signal := range rules.Signals() {
		unwanted.Delete(signal.ID)
		if p.running[signal.ID] == nil {
			ctx, stop := context.WithCancel(ctx)
			p.running[signal.ID] = &poller{source: newSource(signal.Source, p.access), signal: signal, stop: stop, started: time.Now()}
			go p.run(ctx, p.running[signal.ID])
		}
	}
	for id := range unwanted {
		p.running[id].stop()
		delete(p.running, id)
	}
}

// Readings implements planner.Signals.
func (p *Pollers) Readings(signal *policy.Signal) planner.Readings {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if each := p.running[signal.ID]; each != nil {
		return each.reader(each.current)
	}
	return nil
}

// Awaited reports whether a group that began to wait at that time should go on waiting for a signal's
// first values. One with costs in place has an order to lose, and waits through faults until a
// deadline; any other waits for the source's first attempt at most.
func (p *Pollers) Awaited(signal *policy.Signal, members []rankers.Candidate, since time.Time) bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	each, schedule := p.running[signal.ID], signal.Source.Schedule()
	if each == nil {
		return true
	}
	hasCosts := false
	for _, member := range members {
		if _, collected := each.current[each.key(member.Pod)]; collected {
			return false
		}
		hasCosts = hasCosts || member.Pod.Cost.Origin == rankers.OwnCost
	}
	if hasCosts && each.maxAge > 0 {
		return time.Since(since) < min(each.maxAge, longestFirstWait)
	}
	return !each.polled && time.Since(each.started) < schedule.Timeout.Duration
}

// Ages returns the time since each signal last gave a value, or since its polling began.
func (p *Pollers) Ages() map[*policy.Signal]time.Duration {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	ages := map[*policy.Signal]time.Duration{}
	for _, each := range p.running {
		ages[each.signal] = min(time.Since(each.started), time.Since(each.lastFresh))
	}
	return ages
}

func (p *Pollers) run(ctx context.Context, each *poller) {
	ticker := time.NewTicker(each.signal.Source.Schedule().Interval.Duration)
	defer ticker.Stop()
	var lastFault time.Time
	for {
		if fault := p.pollOnce(ctx, each); fault != nil && ctx.Err() == nil {
			if time.Since(lastFault) > max(faultQuietPeriod, each.maxAge) {
				p.observer.SignalFailed(each.signal, fault)
			}
			lastFault = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (p *Pollers) pollOnce(ctx context.Context, each *poller) error {
	p.mutex.Lock()
	rules, previous := p.rules, each.current
	p.mutex.Unlock()
	pods := targets(rules, each.signal.Profile, p.access.Index, p.access.Index.Groups())
	// A poll of many silent pods must not outlast the values that it is there to renew.
	bounded, cancel := context.WithTimeout(ctx, each.signal.Source.Schedule().MaxAge.Duration)
	next, fresh, fault := each.poll(bounded, pods, previous)
	cancel()

	p.mutex.Lock()
	each.current, each.polled = next, true
	if fresh {
		each.lastFresh = time.Now()
	}
	p.mutex.Unlock()
	for group := range each.changedGroups(pods, previous, next) {
		p.observer.SignalChanged(group, each.signal)
	}
	return fault
}

func (s source) changedGroups(pods []*rankers.Pod, previous, next readings) sets.Set[snapshot.GroupKey] {
	changed := sets.New[snapshot.GroupKey]()
	for _, pod := range pods {
		before, had := previous[s.key(pod)]
		if after, has := next[s.key(pod)]; had != has || before.value != after.value {
			changed.Insert(snapshot.GroupOf(pod.Shape))
		}
	}
	return changed
}
