package planner

import (
	"fmt"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
)

// The reasons for which a workload is not ranked by a RankingProfile that selects it.
const (
	ByOlderProfile = "OlderProfile"
	ByAnnotation   = "Annotation"
	ByPolicy       = "NotRankedByPolicy"
)

// Standing is how a RankingProfile fares.
type Standing struct {
	// Reason and Message say whether it is accepted.
	Reason, Message string
	// Groups counts those that it applies to.
	Groups int
	// OverrideReason is empty unless a workload that it selects goes by something else. The message is about the first.
	OverrideReason, OverrideMessage string
}

// Standings returns those of one namespace's RankingProfiles, in the order of their verdicts.
func Standings(rules *policy.Policy, index *snapshot.Index, verdicts []*policy.Verdict) []Standing {
	if len(verdicts) == 0 {
		return nil
	}
	namespace, standings := verdicts[0].Namespace, make([]Standing, len(verdicts))
	closed := rules.Tenants != nil && !rules.Tenants.Includes(namespace, index.LabelsOfNamespace(namespace))
	for i, verdict := range verdicts {
		shown := *verdict
		if closed {
			shown.Reason = policy.NamespaceNotAllowed
		}
		standings[i] = Standing{Reason: shown.Reason, Message: shown.Message()}
	}
	if closed || len(rules.In(namespace).RankingProfiles) == 0 {
		return standings
	}
	for _, key := range index.GroupsIn(namespace) {
		group := index.Group(key)
		_, skip := Choose(rules, group)
		if skip != nil && (skip.Reason == NoController || skip.Reason == NodeBound) {
			continue
		}
		first := firstRankingProfile(rules, group)
		for i, verdict := range verdicts {
			if first != nil && verdict.Profile != nil && verdict.Profile.Selects(group.Members) {
				standings[i].note(group, verdict.Profile, first, skip)
			}
		}
	}
	return standings
}

// note takes a group that the profile selects. First is the oldest that does.
func (s *Standing) note(group *snapshot.Group, profile, first *policy.Profile, skip *Skip) {
	var reason, cause string
	switch {
	case requestedProfile(group) != "":
		reason, cause = ByAnnotation, "has the annotation "+v1alpha1.ProfileAnnotation+", which comes first"
	case profile.Name != first.Name:
		reason, cause = ByOlderProfile, "is also selected by the RankingProfile "+first.Name+", which is older"
	case skip != nil && skip.Reason != TooFewPods && !profile.OptsOut:
		reason, cause = ByPolicy, "is not ranked by the policy: "+skip.Message
	default:
		s.Groups++
		return
	}
	if s.OverrideReason == "" || reason == ByOlderProfile && s.OverrideReason != reason {
		s.OverrideReason, s.OverrideMessage = reason, fmt.Sprintf("%s/%s %s", group.Workload.Owner.Kind, group.Workload.Owner.Name, cause)
	}
}
