package planner

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/podinfo"
	"github.com/downrank/downrank/internal/policy"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

// SkipReason says why a group is not ranked. Its values appear in metrics, conditions and JSON output.
type SkipReason string

// The reasons for which a group is not ranked.
const (
	NoController      SkipReason = "NoController"
	NodeBound         SkipReason = "NodeBound"
	OwnerKind         SkipReason = "OwnerKind"
	OptedOut          SkipReason = "OptedOut"
	UnknownProfile    SkipReason = "UnknownProfile"
	NoMatchingProfile SkipReason = "NoMatchingProfile"
	SystemCritical    SkipReason = "SystemCritical"
	TooFewPods        SkipReason = "TooFewPods"
	ForeignCost       SkipReason = "ForeignCost"
	RankerFailed      SkipReason = "RankerFailed"
)

// Skip is why a group is not ranked.
type Skip struct {
	Reason  SkipReason `json:"reason"`
	Message string     `json:"message"`
}

// NeedsAttention reports whether someone probably wanted the group ranked.
func (s *Skip) NeedsAttention() bool {
	return s.Reason == UnknownProfile || s.Reason == ForeignCost || s.Reason == RankerFailed
}

// Choose returns the group's profile, or why it is not ranked. A group that is only too small has both.
func Choose(rules *policy.Policy, group *snapshot.Group) (*policy.Profile, *Skip) {
	anyPod := func(test func(*rankers.Pod) bool) bool {
		return slices.ContainsFunc(group.Members, func(member rankers.Candidate) bool { return test(member.Pod) })
	}
	switch {
	case len(group.Members) == 0:
		return nil, &Skip{TooFewPods, "it has no active pod"}
	case group.Key.Owner.Kind == "":
		return nil, &Skip{NoController, "these pods have no controller"}
	case anyPod(func(pod *rankers.Pod) bool { return pod.NodeBound }):
		return nil, &Skip{NodeBound, "DaemonSet, static and mirror pods are never ranked"}
	}
	profile, skip := profileFor(rules, group)
	switch {
	case skip != nil:
		return nil, skip
	case !profile.IncludeSystemCritical && anyPod(func(pod *rankers.Pod) bool { return pod.Priority >= podinfo.SystemCriticalPriority }):
		return nil, &Skip{SystemCritical, fmt.Sprintf("its pods are system-critical, and profile %q does not set includeSystemCritical", profile.Name)}
	case len(group.Members) == 1:
		return profile, &Skip{TooFewPods, "it has a single pod"}
	}
	return profile, nil
}

// SameChoice reports whether two policies do the same with a group.
func SameChoice(a, b *policy.Policy, group *snapshot.Group) bool {
	type choice struct {
		profile [sha256.Size]byte
		skip    Skip
		paused  bool
	}
	of := func(rules *policy.Policy) choice {
		profile, skip := Choose(rules, group)
		return choice{ptr.Deref(profile, policy.Profile{}).Fingerprint, ptr.Deref(skip, Skip{}), rules.Paused}
	}
	return of(a) == of(b)
}

// profileFor goes by the workload's annotation, then a RankingProfile, then the namespace's annotation, then the match.
func profileFor(rules *policy.Policy, group *snapshot.Group) (*policy.Profile, *Skip) {
	if kind := group.Key.OwnerKey().GroupKind; !snapshot.IsStandard(kind) && !rules.ListsOwner(kind) {
		return nil, &Skip{OwnerKind, "no profile lists " + kind.Kind + " in ownerKinds"}
	}
	if name := requestedProfile(group); name != "" {
		return namedProfile(rules, group, name, "it")
	}
	own := firstRankingProfile(rules, group)
	if own != nil && own.OptsOut {
		return nil, &Skip{OptedOut, "the RankingProfile " + own.Name + " opts it out"}
	}
	var profile *policy.Profile
	var skip *Skip
	if group.ProfileOfNamespace != "" {
		profile, skip = namedProfile(rules, group, group.ProfileOfNamespace, "its namespace")
	}
	if profile == nil && (skip == nil || own != nil) {
		profile, skip = matchingProfile(rules, group)
	}
	// A tenant changes how pods are ranked, and never which.
	if own != nil && profile != nil {
		return own.Within(profile), nil
	}
	return profile, skip
}

// firstRankingProfile returns the oldest that selects the group, or nil.
func firstRankingProfile(rules *policy.Policy, group *snapshot.Group) *policy.Profile {
	candidates := rules.In(group.Key.Namespace).RankingProfiles
	if len(candidates) == 0 || !rules.Tenants.Includes(group.Key.Namespace, group.LabelsOfNamespace) {
		return nil
	}
	for _, profile := range candidates {
		if profile.Selects(group.Members) {
			return profile
		}
	}
	return nil
}

func matchingProfile(rules *policy.Policy, group *snapshot.Group) (*policy.Profile, *Skip) {
	for _, profile := range rules.Profiles {
		if profile.Matches(group.Key.Namespace, group.LabelsOfNamespace, group.Key.OwnerKey().GroupKind, group.Members) {
			return profile, nil
		}
	}
	return nil, &Skip{NoMatchingProfile, "no profile matches it"}
}

// namedProfile follows an annotation. Its bearer is put in words.
func namedProfile(rules *policy.Policy, group *snapshot.Group, name, bearer string) (*policy.Profile, *Skip) {
	switch profile, kind := rules.Profile(name), group.Key.OwnerKey().GroupKind; {
	case name == v1alpha1.ProfileNone:
		return nil, &Skip{OptedOut, bearer + " has the annotation " + v1alpha1.ProfileAnnotation + ": none"}
	case profile == nil:
		names := []string{v1alpha1.ProfileNone}
		for _, known := range rules.Profiles {
			names = append(names, known.Name)
		}
		return nil, &Skip{UnknownProfile, fmt.Sprintf("%s has a %s that names the unknown profile %q; %s", bearer, v1alpha1.ProfileAnnotation, text.Shorten(name, 100), text.Suggest(name, names))}
	case profile.Excludes(group.Key.Namespace):
		return nil, &Skip{NoMatchingProfile, fmt.Sprintf("profile %q excludes this namespace", name)}
	case !snapshot.IsStandard(kind) && !profile.ListsOwner(kind):
		return nil, &Skip{OwnerKind, kind.Kind + " is not among the ownerKinds of its profile"}
	default:
		return profile, nil
	}
}

// requestedProfile reads the profile annotation. An opt-out anywhere wins, then the workload's word.
func requestedProfile(group *snapshot.Group) string {
	var ofWorkload, ofPods string
	switch {
	case group.Parent != nil:
		ofWorkload = group.Parent.Profile
	case group.Owner != nil:
		// A Deployment or Rollout never takes back its ReplicaSet's copy, so this is only for want of the original.
		ofWorkload = group.Owner.Profile
	}
	for _, member := range group.Members {
		switch name := member.Pod.Profile; {
		case name == v1alpha1.ProfileNone:
			return name
		case name != "" && (ofPods == "" || name < ofPods):
			ofPods = name
		}
	}
	return cmp.Or(ofWorkload, ofPods)
}
