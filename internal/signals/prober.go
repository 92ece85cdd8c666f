package signals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// slowResultsToSuspect is how many pods in a row must turn slow before the rest of their group is taken to be.
const slowResultsToSuspect = 2

// prober shares the requests in flight among groups, so that pods which answer slowly or never cannot
// keep others from being asked.
//
// Groups take turns. A pod that was slow last time waits in a lane of its own, behind all others. A
// quarter of the requests is kept from that lane, and from any group that already has some under way,
// so a request is free even when a whole workload stops answering at once.
type prober struct {
	ask   func(context.Context, *rankers.Pod) (float64, error)
	clock clock.PassiveClock
	limit int
	// slowAfter is the time from which a request counts as slow.
	slowAfter time.Duration
	running   sync.WaitGroup

	mutex sync.Mutex
	// groups holds those with pods to ask or answers to deliver, and lanes those with pods to ask.
	groups map[snapshot.GroupKey]*probedGroup
	lanes  [2][]*probedGroup
	// inFlight and slow hold pod keys.
	inFlight, slow sets.Set[string]
	// reserved is the number of requests that are kept free.
	reserved int
}

type lane int

const (
	quickLane lane = iota
	slowLane
)

type probedGroup struct {
	queued   [2][]*rankers.Pod
	inFlight [2]int
	// turnedSlow counts the pods that turned slow since one last answered quickly.
	turnedSlow int
	answers    groupAnswers
}

func (g *probedGroup) finished(l lane) bool { return len(g.queued[l]) == 0 && g.inFlight[l] == 0 }

// groupAnswers are those that have come from one group since its last delivery.
type groupAnswers struct {
	group      snapshot.GroupKey
	found      samples
	failures   int
	firstFault error
	// last is true if no pod of any group is left to ask.
	last bool
}

func (a groupAnswers) fault() error {
	if a.failures == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d pods gave no number, such as %w", a.failures, a.failures+len(a.found), a.firstFault)
}

func newProber(probe httpProbe, clock clock.PassiveClock) *prober {
	return &prober{
		ask: probe.ask, clock: clock, limit: max(1, int(probe.Concurrency)),
		slowAfter: min(probe.client.Timeout, cmp.Or(probe.Interval.Duration, probe.client.Timeout)) / 2,
		groups:    map[snapshot.GroupKey]*probedGroup{}, inFlight: sets.New[string](), slow: sets.New[string](),
	}
}

// collect asks all the pods, and waits for them.
func (p *prober) collect(ctx context.Context, pods []*rankers.Pod) (samples, error) {
	var mutex sync.Mutex
	all := groupAnswers{found: samples{}}
	p.start(ctx, pods, func(answers groupAnswers) {
		mutex.Lock()
		defer mutex.Unlock()
		maps.Copy(all.found, answers.found)
		all.failures += answers.failures
		all.firstFault = cmp.Or(all.firstFault, answers.firstFault)
	})
	p.wait()
	return all.found, all.fault()
}

// wait returns when no request is in flight. None is started once the context has ended.
func (p *prober) wait() { p.running.Wait() }

// start queues the pods and returns. It reports whether any of them can be asked.
func (p *prober) start(ctx context.Context, pods []*rankers.Pod, deliver func(groupAnswers)) bool {
	byGroup, current := map[snapshot.GroupKey][]*rankers.Pod{}, make(map[string]*rankers.Pod, len(pods))
	for _, pod := range pods {
		// A host-network pod's address is the node's, where the port may be anyone's.
		if !pod.HostNetwork {
			byGroup[snapshot.GroupOf(pod.Shape)] = append(byGroup[snapshot.GroupOf(pod.Shape)], pod)
			current[podKey(pod)] = pod
		}
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	maps.DeleteFunc(p.slow, func(key string, _ sets.Empty) bool { return current[key] == nil })
	for key := range byGroup {
		if p.groups[key] == nil {
			p.groups[key] = &probedGroup{answers: groupAnswers{group: key}}
		}
	}
	p.lanes = [2][]*probedGroup{}
	for key, group := range p.groups {
		p.refill(group, byGroup[key], current)
		for l := range p.lanes {
			if len(group.queued[l]) > 0 {
				p.lanes[l] = append(p.lanes[l], group)
			}
		}
		p.dropIfDone(group)
	}
	p.reserved = 0
	if len(byGroup) > 1 && p.limit > 1 {
		p.reserved = max(1, p.limit/4)
	}
	p.dispatch(ctx, deliver)
	return len(byGroup) > 0
}

// refill queues a group's pods anew, but lets a lane that has not got through its pods go on, so that each is reached.
func (p *prober) refill(group *probedGroup, pods []*rankers.Pod, current map[string]*rankers.Pod) {
	queued := sets.New[string]()
	var unfinished [2]bool
	for l, waiting := range group.queued {
		group.queued[l] = nil
		for _, old := range waiting {
			// Another pod may have the address of one that has gone.
			if pod := current[podKey(old)]; pod != nil {
				queued.Insert(podKey(pod))
				group.queued[l] = append(group.queued[l], pod)
				unfinished[l] = true
			}
		}
	}
	for _, pod := range pods {
		key, l := podKey(pod), quickLane
		if p.slow.Has(key) {
			l = slowLane
		}
		if !unfinished[l] && !queued.Has(key) && !p.inFlight.Has(key) {
			group.queued[l] = append(group.queued[l], pod)
		}
	}
}

// dispatch starts as many requests as it may. It needs the lock.
func (p *prober) dispatch(ctx context.Context, deliver func(groupAnswers)) {
	for ctx.Err() == nil {
		group, l := p.nextGroup()
		if group == nil {
			return
		}
		pod := group.queued[l][0]
		group.queued[l] = group.queued[l][1:]
		if len(group.queued[l]) > 0 {
			p.lanes[l] = append(p.lanes[l], group)
		}
		group.inFlight[l]++
		p.inFlight.Insert(podKey(pod))
		p.running.Go(func() { p.probe(ctx, group, l, pod, deliver) })
	}
}

// nextGroup takes the group whose turn it is out of its lane, or returns nil.
func (p *prober) nextGroup() (*probedGroup, lane) {
	free := p.limit - p.inFlight.Len()
	if free == 0 {
		return nil, 0
	}
	for l, groups := range p.lanes {
		if lane(l) == slowLane && free <= p.reserved {
			break
		}
		at := slices.IndexFunc(groups, func(group *probedGroup) bool {
			return free > p.reserved || group.inFlight[quickLane]+group.inFlight[slowLane] < max(1, p.reserved/2)
		})
		if at >= 0 {
			groups[0], groups[at] = groups[at], groups[0]
			p.lanes[l] = groups[1:]
			return groups[0], lane(l)
		}
	}
	return nil, 0
}

func (p *prober) probe(ctx context.Context, group *probedGroup, l lane, pod *rankers.Pod, deliver func(groupAnswers)) {
	began := p.clock.Now()
	value, err := p.ask(ctx, pod)
	slow := p.clock.Since(began) >= p.slowAfter

	p.mutex.Lock()
	group.inFlight[l]--
	p.inFlight.Delete(podKey(pod))
	group.answers.add(pod, value, err)
	p.noteSpeed(group, pod, slow)
	// The pods that answer do not wait for those that are known to be slow.
	complete := group.finished(quickLane) && (l == quickLane || group.finished(slowLane))
	var answers groupAnswers
	if complete {
		answers = p.takeAnswers(group)
	}
	p.dispatch(ctx, deliver)
	p.mutex.Unlock()
	if complete {
		deliver(answers)
	}
}

func (a *groupAnswers) add(pod *rankers.Pod, value float64, err error) {
	if errors.Is(err, errFirstReading) {
		return
	}
	if err != nil {
		a.failures++
		a.firstFault = cmp.Or(a.firstFault, fmt.Errorf("%s/%s: %w", pod.Namespace, pod.Name, err))
		return
	}
	if a.found == nil {
		a.found = samples{}
	}
	a.found[podKey(pod)] = value
}

func (p *prober) noteSpeed(group *probedGroup, pod *rankers.Pod, slow bool) {
	if !slow {
		p.slow.Delete(podKey(pod))
		group.turnedSlow = 0
		return
	}
	if p.slow.Has(podKey(pod)) {
		return
	}
	p.slow.Insert(podKey(pod))
	group.turnedSlow++
	if group.turnedSlow < slowResultsToSuspect || len(group.queued[quickLane]) == 0 {
		return
	}
	p.lanes[quickLane] = slices.DeleteFunc(p.lanes[quickLane], func(other *probedGroup) bool { return other == group })
	if len(group.queued[slowLane]) == 0 {
		p.lanes[slowLane] = append(p.lanes[slowLane], group)
	}
	group.queued[slowLane] = slices.Concat(group.queued[quickLane], group.queued[slowLane])
	group.queued[quickLane] = nil
}

func (p *prober) takeAnswers(group *probedGroup) groupAnswers {
	answers := group.answers
	group.answers = groupAnswers{group: answers.group}
	p.dropIfDone(group)
	answers.last = len(p.groups) == 0
	return answers
}

func (p *prober) dropIfDone(group *probedGroup) {
	if group.finished(quickLane) && group.finished(slowLane) && group.answers.failures+len(group.answers.found) == 0 {
		delete(p.groups, group.answers.group)
	}
}

// flush delivers the answers of groups that are still being asked, so that none waits for more than an interval.
func (p *prober) flush(deliver func(groupAnswers)) {
	var all []groupAnswers
	p.mutex.Lock()
	for _, group := range p.groups {
		if group.answers.failures+len(group.answers.found) > 0 {
			all = append(all, p.takeAnswers(group))
		}
	}
	p.mutex.Unlock()
	for _, answers := range all {
		deliver(answers)
	}
}
