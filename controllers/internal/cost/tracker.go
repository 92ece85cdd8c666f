package cost

import (
	"cmp"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// Queue priorities. A group that changed goes ahead of the backlog of a cold start or a new policy.
const (
	priorityChanged = 0
	// urgentWrites is the largest change that takes the write cap from others. Each write left lowers its priority by one.
	urgentWrites    = 100
	priorityBegun   = priorityChanged - urgentWrites - 1
	priorityBacklog = priorityBegun - 1
)

const (
	// A burst of events is gathered for a time that grows with the group's planning time, within these.
	shortestGather = 100 * time.Millisecond
	longestGather  = 500 * time.Millisecond
)

// outcome is what others may know of a group's last reconcile.
type outcome struct {
	// state is stateRanked or why the group is not; empty before its first plan.
	state   string
	pods    int
	backlog int
	// obstacle says what keeps a ranked group's costs from being written.
	obstacle      obstacle
	stayWithdrawn bool

	reads   rankers.Input
	domains snapshot.DomainsRead
	gather  time.Duration
}

type obstacle struct{ reason, message string }

// news is what happened to a group since it was last reconciled.
type news struct {
	changed rankers.Input
	// since is the time of the first change that the group reads; zero for backlog.
	since    time.Time
	tampered []*rankers.Pod
	// signalDue is when a changed signal may rewrite the group, or zero.
	signalDue time.Time
}

type trackedGroup struct {
	outcome outcome
	news    news
	// lastSignalRewrite is when a signal last caused writes.
	lastSignalRewrite time.Time
	// work belongs to the one worker that holds the group, and needs no lock.
	work groupWork
}

// Tracker turns changes into queue entries, for those groups only whose profile reads what changed.
type Tracker struct {
	mutex sync.Mutex
	// queue is nil until this replica leads.
	queue  priorityqueue.PriorityQueue[snapshot.GroupKey]
	groups map[snapshot.GroupKey]*trackedGroup
	// nodesChanged is true while a check of the groups' domains is scheduled.
	nodesChanged bool
}

var _ snapshot.Listener = (*Tracker)(nil)

// NewTracker returns a tracker that queues nothing until this replica leads.
func NewTracker() *Tracker { return &Tracker{groups: map[snapshot.GroupKey]*trackedGroup{}} }

func (t *Tracker) attach(queue priorityqueue.PriorityQueue[snapshot.GroupKey]) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.queue = queue
}

func (t *Tracker) group(key snapshot.GroupKey) *trackedGroup {
	if t.groups[key] == nil {
		t.groups[key] = &trackedGroup{}
	}
	return t.groups[key]
}

// change calls apply unless this replica is a standby.
func (t *Tracker) change(key snapshot.GroupKey, apply func(*trackedGroup)) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.queue != nil {
		apply(t.group(key))
	}
}

func (t *Tracker) enqueue(key snapshot.GroupKey, after time.Duration, priority int) {
	t.queue.AddWithOpts(priorityqueue.AddOpts{After: max(0, after), Priority: &priority}, key)
}

func (t *Tracker) replanAll(keys []snapshot.GroupKey) {
	for _, key := range keys {
		t.change(key, func(group *trackedGroup) {
			group.news.changed |= snapshot.Membership
			t.enqueue(key, 0, priorityBacklog)
		})
	}
}

func (t *Tracker) GroupChanged(key snapshot.GroupKey, input rankers.Input) {
	t.change(key, func(group *trackedGroup) {
		group.news.changed |= input
		if group.news.since.IsZero() && (group.outcome.state == "" || input&(group.outcome.reads|snapshot.Membership) != 0) {
			group.news.since = time.Now()
			t.enqueue(key, cmp.Or(group.outcome.gather, shortestGather), priorityChanged)
		}
	})
}

func (t *Tracker) CostTampered(pod *rankers.Pod) {
	t.change(snapshot.GroupOf(pod.Shape), func(group *trackedGroup) {
		writerConflicts.Inc()
		group.news.tampered = append(group.news.tampered, pod)
	})
}

func (t *Tracker) NodesChanged() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.queue != nil && !t.nodesChanged {
		t.nodesChanged = true
		time.AfterFunc(longestGather, t.checkDomains)
	}
}

func (t *Tracker) checkDomains() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.nodesChanged = false
	for key, group := range t.groups {
		if len(group.outcome.domains) > 0 || group.outcome.state == "" {
			group.news.changed |= snapshot.Domains
			t.enqueue(key, 0, priorityBacklog)
		}
	}
}

func (t *Tracker) signalChanged(key snapshot.GroupKey, minRewriteInterval time.Duration) {
	t.change(key, func(group *trackedGroup) {
		due := time.Now().Add(max(0, minRewriteInterval-time.Since(group.lastSignalRewrite)))
		group.news.signalDue = earliest(group.news.signalDue, due)
		t.enqueue(key, time.Until(due), priorityChanged)
	})
}

// take hands a worker the group and its news. A signal that is not due yet stays behind.
func (t *Tracker) take(key snapshot.GroupKey) (*groupWork, outcome, news) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	group := t.group(key)
	taken := group.news
	group.news = news{}
	if time.Now().Before(taken.signalDue) {
		group.news.signalDue, taken.signalDue = taken.signalDue, time.Time{}
	}
	return &group.work, group.outcome, taken
}

// interrupted reports whether the plan in hand is out of date, and the next one due.
func (t *Tracker) interrupted(key snapshot.GroupKey) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	group := t.group(key)
	return !group.news.since.IsZero() && time.Since(group.news.since) >= group.outcome.gather
}

func (t *Tracker) noteSignalRewrite(key snapshot.GroupKey) {
	t.change(key, func(group *trackedGroup) { group.lastSignalRewrite = time.Now() })
}

// finish stores a reconcile's outcome, and queues the group again at the given time unless that is zero.
func (t *Tracker) finish(key snapshot.GroupKey, result outcome, again time.Time, priority int) {
	t.change(key, func(group *trackedGroup) {
		group.outcome = result
		// The new plan may read what the old one did not, and so what changed while it was made.
		if group.news.since.IsZero() && group.news.changed&result.reads != 0 {
			t.enqueue(key, 0, priorityChanged)
		}
		// The queue holds one entry for a group, with the earliest time and the highest priority.
		if due := group.news.signalDue; !due.IsZero() && earliest(again, due).Equal(due) {
			again, priority = due, priorityChanged
		}
		if !again.IsZero() {
			t.enqueue(key, time.Until(again), priority)
		}
	})
}

// forget drops a group that has no pods, unless one came meanwhile.
func (t *Tracker) forget(key snapshot.GroupKey) {
	t.change(key, func(group *trackedGroup) {
		group.outcome, group.work = outcome{}, groupWork{}
		if group.news.changed == 0 {
			delete(t.groups, key)
		}
	})
}

func (t *Tracker) outcomeOf(key snapshot.GroupKey) outcome {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if group := t.groups[key]; group != nil {
		return group.outcome
	}
	return outcome{}
}

func (t *Tracker) eachOutcome(visit func(*outcome)) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for _, group := range t.groups {
		visit(&group.outcome)
	}
}

// earliest treats the zero time as never.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
