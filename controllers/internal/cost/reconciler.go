package cost

import (
	"context"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/downrank/downrank/controllers/internal/clustercache"
	"github.com/downrank/downrank/controllers/internal/events"
	"github.com/downrank/downrank/controllers/internal/status"
	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/signals"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

const (
	// ownerDeadline bounds the wait for an owner to show, or for a scale-down that makes no progress.
	ownerDeadline = 30 * time.Second
	// holdRecheck is how often a waiting group looks again, for waits that end with no event.
	holdRecheck = 250 * time.Millisecond
	clockPeriod = time.Minute
)

// groupWork is a group's state between reconciles. None of it needs to survive a restart.
type groupWork struct {
	// rules is the policy of the last plan; nil when the group must be planned.
	rules    *policy.Policy
	replanAt time.Time
	// changedAt is the time of the oldest change that is not written yet; zero for backlog.
	changedAt time.Time
	workload  snapshot.GroupKey

	heldSince time.Time
	heldPods  int
	// signalsUsed are those of the last plan, and signalsSince is when the wait for others began.
	signalsUsed  []string
	signalsSince time.Time

	withdrawal withdrawal
	writes     pendingWrites
	contention contention
	forecast   forecast
	reported   reported
}

// reconciler is keyed by group. It schedules its own retries, and so returns no errors.
type reconciler struct {
	index   *snapshot.Index
	groups  *Tracker
	cache   *clustercache.Cache
	pollers *signals.Pollers
	writer  *costWriter
	status  *status.Publisher
	events  events.Recorder
	failing *semaphore.Weighted
	dryRun  bool
}

func (r *reconciler) Reconcile(ctx context.Context, key snapshot.GroupKey) (reconcile.Result, error) {
	work, result, happened := r.groups.take(key)
	rules := r.policy()
	if rules == nil {
		r.groups.forget(key)
		return reconcile.Result{}, nil
	}
	work.contention.note(happened.tampered, time.Now())
	work.changedAt = earliest(work.changedAt, happened.since, happened.signalDue)
	busy := len(work.writes.queue) > 0
	if r.outdated(rules, work, &result, &happened) {
		busy, work.rules, work.replanAt, work.writes.queue = true, nil, time.Time{}, nil
		group := r.index.Snapshot(key, rules.Reads)
		if len(group.Members) == 0 {
			r.groups.forget(key)
			r.status.Notify(key)
			return reconcile.Result{}, nil
		}
		if r.mustWait(ctx, rules, group.Group, work) {
			result.backlog = 0
			r.groups.finish(key, result, time.Now().Add(holdRecheck), work.priority())
			return reconcile.Result{}, nil
		}
		result = r.plan(ctx, rules, group, work)
		if !happened.signalDue.IsZero() && len(work.writes.queue) > 0 {
			r.groups.noteSignalRewrite(key)
		}
	}
	again := r.write(ctx, key, rules, work, &result)
	r.groups.finish(key, result, earliest(again, work.replanAt), work.priority())
	if busy && len(work.writes.queue) == 0 {
		r.status.Notify(key)
	}
	return reconcile.Result{}, nil
}

func (r *reconciler) outdated(rules *policy.Policy, work *groupWork, last *outcome, happened *news) bool {
	return work.rules != rules ||
		happened.changed&(last.reads|snapshot.Membership) != 0 ||
		!happened.signalDue.IsZero() ||
		!work.replanAt.IsZero() && !time.Now().Before(work.replanAt) ||
		happened.changed&snapshot.Domains != 0 && r.index.DomainsChanged(last.domains)
}

// mustWait reports whether a plan made now would soon be undone.
func (r *reconciler) mustWait(ctx context.Context, rules *policy.Policy, group *snapshot.Group, work *groupWork) bool {
	kind := group.Key.OwnerKey().GroupKind
	if !snapshot.IsStandard(kind) && !rules.ListsOwner(kind) {
		return false
	}
	// The deletes of a scale-down arrive in any order, and an owner that is not here yet may opt out.
	parentKind := group.Workload.OwnerKey().GroupKind
	unsettled := group.Shrinking() ||
		group.Owner == nil && r.cache.ExpectsOwner(ctx, kind) ||
		group.Owner != nil && group.Owner.Deleting ||
		group.Parent == nil && parentKind == snapshot.Deployment ||
		group.Parent == nil && parentKind == snapshot.Rollout && r.cache.ExpectsOwner(ctx, parentKind)
	switch {
	case !unsettled:
		work.heldSince = time.Time{}
	case work.heldSince.IsZero() || len(group.Members) < work.heldPods:
		work.heldSince, work.heldPods = time.Now(), len(group.Members)
		return true
	case time.Since(work.heldSince) < ownerDeadline:
		return true
	}
	profile, skip := planner.Choose(rules, group)
	return skip == nil && r.awaitsSignals(profile, group, work)
}

// awaitsSignals holds a group, once for each of its profile's signals, until that has been collected.
func (r *reconciler) awaitsSignals(profile *policy.Profile, group *snapshot.Group, work *groupWork) bool {
	work.signalsSince = earliest(work.signalsSince, time.Now())
	var ids []string
	for _, signal := range profile.Signals {
		if ids = append(ids, signal.ID); !slices.Contains(work.signalsUsed, signal.ID) && r.pollers.Awaited(signal, group.Members, work.signalsSince) {
			return true
		}
	}
	work.signalsUsed, work.signalsSince = ids, time.Time{}
	return false
}

func (r *reconciler) plan(ctx context.Context, rules *policy.Policy, group *snapshot.Snapshot, work *groupWork) outcome {
	now := time.Now()
	result := outcome{state: stateRanked, pods: len(group.Members), reads: rules.MatchReads, stayWithdrawn: work.withdrawal.holds(now)}
	plan := planner.Make(planner.Request{Policy: rules, Snapshot: group, Now: now, Signals: r.pollers.Readings(group.Members), StayWithdrawn: result.stayWithdrawn})
	plans.Inc()
	result.gather, result.domains = min(longestGather, max(shortestGather, 10*time.Since(now))), group.DomainsRead
	work.rules, work.workload, work.withdrawal.conflict = rules, group.Workload, plan.Conflict
	work.forecast.update(group.Group, &plan)
	work.writes.replace(plan.Writes)

	if plan.Skip != nil {
		result.state = string(plan.Skip.Reason)
		if plan.Skip.Reason == planner.ForeignCost && !plan.Conflict {
			work.replanAt = work.withdrawal.until
		}
	} else if result.reads |= plan.Profile.Reads; result.reads&rankers.Clock != 0 {
		work.replanAt = now.Add(clockPeriod)
	}
	work.replanAt = earliest(work.replanAt, plan.ValidUntil)
	log := logr.FromContextOrDiscard(ctx)
	log.V(1).Info("Planned", "state", result.state, "pods", result.pods, "writes", len(plan.Writes))
	switch {
	case r.dryRun || rules.Paused:
		if work.reported.withheld != len(plan.Writes) && len(plan.Writes) > 0 {
			log.Info("Withheld writes", "writes", len(plan.Writes), "dryRun", r.dryRun, "paused", rules.Paused)
		}
		work.reported.withheld = len(plan.Writes)
		work.writes, result.obstacle = pendingWrites{}, obstacle{reasonPaused, "Downrank is paused or in a dry run, and writes no pod"}
	case plan.Skip == nil && work.contention.backsOff(plan.Writes, now):
		work.writes, result.obstacle, result.state = pendingWrites{}, work.contention.obstacle(), events.Contended
		work.replanAt = earliest(work.replanAt, work.contention.until)
	}
	r.reportPlan(ctx, group.Group, &plan, work, result.obstacle)
	return result
}

// write gives the group one turn at writing, and returns when it should have the next, or zero.
func (r *reconciler) write(ctx context.Context, key snapshot.GroupKey, rules *policy.Policy, work *groupWork, result *outcome) time.Time {
	// A webhook that hangs holds a worker for each attempt, so groups that keep failing share a few.
	if len(work.writes.queue) > 0 && work.writes.failing() {
		if !r.failing.TryAcquire(1) {
			return time.Now().Add(holdRecheck)
		}
		defer r.failing.Release(1)
	}
	if len(work.writes.queue) > 0 {
		stale := r.writer.turn(ctx, &work.writes, work.priority() > priorityBegun, func() bool {
			return r.policy() != rules || r.groups.interrupted(key)
		})
		if stale {
			work.replanAt = earliest(work.replanAt, time.Now().Add(shortestGather))
		}
	}
	retryAt, fault := work.writes.nextRetry()
	work.replanAt = earliest(work.replanAt, retryAt)
	result.backlog = len(work.writes.queue) + len(work.writes.failures)
	if result.obstacle.reason == "" || result.obstacle.reason == events.WriteFailed {
		result.obstacle = r.reportWriteFault(ctx, work, fault)
	}
	if len(work.writes.queue) > 0 {
		return time.Now()
	}
	if work.writes.done > 0 && !work.changedAt.IsZero() {
		eventToCost.Observe(time.Since(work.changedAt).Seconds())
	}
	work.changedAt, work.writes.done = time.Time{}, 0
	return time.Time{}
}

// priority lets changes go first, the shortest ahead. A large one only gets its share, so that one huge group starves no other.
func (w *groupWork) priority() int {
	changed, left := !w.changedAt.IsZero(), len(w.writes.queue)
	switch {
	case w.writes.failing():
		return priorityBacklog
	case changed && w.writes.done+left <= urgentWrites:
		return priorityChanged - left
	case changed || w.writes.done > 0:
		return priorityBegun
	}
	return priorityBacklog
}
