package cost

import (
	"maps"
	"sync"
	"time"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
)

// The plans by one namespace's RankingProfiles get a tenth of the time, after a first second, and two of the workers.
const (
	timeShare        = 10
	savedTime        = timeShare * time.Second
	mostPlansAtATime = 2
)

// budgets holds those of the namespaces that have lately planned by a RankingProfile.
type budgets struct {
	mutex       sync.Mutex
	byNamespace map[string]*budget
	swept       time.Time
}

type budget struct {
	running int
	// paidAt is when the plans so far are paid for.
	paidAt time.Time
}

// beginPlan returns how long a group must wait for its plan, or else a function to call after that.
func (c *Controller) beginPlan(rules *policy.Policy, group *snapshot.Group) (wait time.Duration, done func()) {
	if len(rules.RankingProfiles) == 0 {
		return 0, func() {}
	}
	if profile, skip := planner.Choose(rules, group); skip != nil || profile.Namespace == "" {
		return 0, func() {}
	}
	began := c.Clock.Now()
	return c.budgets.begin(group.Key.Namespace, began), func() { c.budgets.end(group.Key.Namespace, began, c.Clock.Since(began)) }
}

func (b *budgets) begin(namespace string, now time.Time) (wait time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.byNamespace == nil {
		b.byNamespace = map[string]*budget{}
	}
	if now.Sub(b.swept) > savedTime {
		b.swept = now
		maps.DeleteFunc(b.byNamespace, func(_ string, old *budget) bool { return old.running == 0 && old.paidAt.Before(now) })
	}
	if b.byNamespace[namespace] == nil {
		b.byNamespace[namespace] = &budget{paidAt: now}
	}
	own := b.byNamespace[namespace]
	switch debt := own.paidAt.Sub(now) - savedTime; {
	case debt > 0:
		return max(debt, waitRecheck)
	case own.running == mostPlansAtATime:
		return waitRecheck
	}
	own.running++
	return 0
}

func (b *budgets) end(namespace string, began time.Time, took time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	own := b.byNamespace[namespace]
	if own.paidAt.Before(began) {
		own.paidAt = began
	}
	own.running, own.paidAt = own.running-1, own.paidAt.Add(timeShare*took)
}
