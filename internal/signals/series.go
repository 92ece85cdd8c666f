package signals

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/downrank/downrank/internal/planner"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

type reading struct {
	value float64
	at    time.Time
}

// readings never change once made.
type readings map[string]reading

// poll returns the readings that follow the previous ones. A pod that gives no value keeps its last
// until that expires. fresh reports whether any value arrived, or none was wanted.
func (s source) poll(ctx context.Context, pods []*rankers.Pod, previous readings) (next readings, fresh bool, fault error) {
	var found samples
	if len(pods) > 0 {
		found, fault = s.collect(ctx, pods)
	}
	now := time.Now()
	next = make(readings, len(found))
	for key, value := range found {
		if math.IsNaN(value) || math.IsInf(value, 0) {
			if fault == nil {
				fault = fmt.Errorf("it gave %v for a pod", value)
			}
			continue
		}
		if old, known := previous[key]; s.steps != nil && known {
			value = nextStep(s.steps, value, old.value)
		} else if s.steps != nil {
			value = stepOf(s.steps, value)
		}
		next[key] = reading{value, now}
	}
	fresh = len(next) > 0 || len(pods) == 0 || s.maxAge == 0 && fault == nil
	if !fresh && fault == nil {
		fault = errors.New("it has no value for any ranked pod")
	}
	for key, old := range previous {
		if _, renewed := next[key]; !renewed && now.Sub(old.at) < s.maxAge {
			next[key] = old
		}
	}
	return next, fresh, fault
}

func (s source) reader(current readings) planner.Readings {
	return func(pod *rankers.Pod) (float64, bool) {
		found, ok := current[s.key(pod)]
		return found.value, ok
	}
}

// targets returns the ready pods of the groups that a profile ranks.
func targets(rules *policy.Policy, profile string, index *snapshot.Index, groups []snapshot.GroupKey) []*rankers.Pod {
	var pods []*rankers.Pod
	for _, key := range groups {
		group := index.Group(key)
		if chosen, skip := planner.Choose(rules, group); skip != nil || chosen.Name != profile {
			continue
		}
		for _, member := range group.Members {
			if member.Pod.Serving() {
				pods = append(pods, member.Pod)
			}
		}
	}
	return pods
}

// ReadOnce polls each of the policy's signals once, for some groups. It also returns the faults.
func ReadOnce(ctx context.Context, rules *policy.Policy, access Access, groups []snapshot.GroupKey) (planner.Signals, map[*policy.Signal]error) {
	read, faults := map[*policy.Signal]planner.Readings{}, map[*policy.Signal]error{}
	for _, signal := range rules.Signals() {
		from := newSource(signal.Source, access)
		current, _, fault := from.poll(ctx, targets(rules, signal.Profile, access.Index, groups), nil)
		read[signal] = from.reader(current)
		if fault != nil {
			faults[signal] = fault
		}
	}
	return func(signal *policy.Signal) planner.Readings { return read[signal] }, faults
}
