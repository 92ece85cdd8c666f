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

func profileFor(rules *policy.Policy, group *snapshot.Group) (*policy.Profile, *Skip) {
	namespace, kind := group.Key.Namespace, group.Key.OwnerKey().GroupKind
	standard := snapshot.IsStandard(kind)
	unlisted := &Skip{OwnerKind, kind.Kind + " is not among the ownerKinds of its profile"}
	if !standard && !rules.ListsOwner(kind) {
		unlisted.Message = "no profile lists " + kind.Kind + " in ownerKinds"
		return nil, unlisted
	}
	name := requestedProfile(group)
	if name == "" {
		for _, profile := range rules.Profiles {
			if profile.Matches(namespace, group.LabelsOfNamespace, kind, group.Members) {
				return profile, nil
			}
		}
		return nil, &Skip{NoMatchingProfile, "no profile matches it"}
	}
	switch profile := rules.Profile(name); {
	case name == v1alpha1.ProfileNone:
		return nil, &Skip{OptedOut, "it has the annotation " + v1alpha1.ProfileAnnotation + ": none"}
	case profile == nil:
		names := []string{v1alpha1.ProfileNone}
		for _, known := range rules.Profiles {
			names = append(names, known.Name)
		}
		return nil, &Skip{UnknownProfile, fmt.Sprintf("%s names the unknown profile %q; %s", v1alpha1.ProfileAnnotation, text.Shorten(name, 100), text.Suggest(name, names))}
	case profile.Excludes(namespace):
		return nil, &Skip{NoMatchingProfile, fmt.Sprintf("profile %q excludes this namespace", name)}
	case !standard && !profile.ListsOwner(kind):
		return nil, unlisted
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
