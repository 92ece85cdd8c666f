package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/internal/kruise"
	"github.com/downrank/downrank/internal/stock"
	"github.com/downrank/downrank/rankers"
)

// GroupKey names the pods of one controller. With no owner, it names a namespace's loose pods.
type GroupKey struct {
	Namespace string
	Owner     rankers.Owner
}

// GroupOf returns the group that pods of this shape belong to.
func GroupOf(shape *rankers.Shape) GroupKey { return GroupKey{shape.Namespace, shape.Owner} }

// OwnerKey names the group's controller.
func (k GroupKey) OwnerKey() OwnerKey {
	group, _, grouped := strings.Cut(k.Owner.APIVersion, "/")
	if !grouped {
		group = ""
	}
	return OwnerKey{schema.GroupKind{Group: group, Kind: k.Owner.Kind}, types.NamespacedName{Namespace: k.Namespace, Name: k.Owner.Name}}
}

func (k GroupKey) String() string { return k.Namespace + "/" + k.Owner.Kind + "/" + k.Owner.Name }

// Group is one group at one moment, with a window on the rest of the cluster. Not for concurrent use.
type Group struct {
	Key GroupKey
	// Members are the active pods, in no order.
	Members []rankers.Candidate
	// Owner is the pods' controller and Parent is that one's Deployment or Rollout. Each is nil if unknown.
	Owner, Parent *Owner
	// Workload is what a person manages: the Deployment, say, rather than its ReplicaSet.
	Workload GroupKey
	// CloneSet is nil unless Kruise's rule picks the victims.
	CloneSet *kruise.CloneSet
	// DomainsRead holds the answers that Domains gave.
	DomainsRead DomainsRead

	index *Index
}

var _ rankers.Cluster = (*Group)(nil)

// Shrinking reports whether the owner has yet to delete pods for a scale-down.
func (g *Group) Shrinking() bool {
	return g.Owner != nil && g.Owner.Replicas != UnknownReplicas && len(g.Members) > int(g.Owner.Replicas)
}

// AvailableAt is when a ready pod has been so for its owner's minReadySeconds. It is zero if there are none.
func (g *Group) AvailableAt(pod *rankers.Pod) time.Time {
	if g.Owner == nil || g.Owner.MinReadySeconds == 0 || !pod.Serving() {
		return time.Time{}
	}
	return pod.ReadySince.Add(time.Duration(g.Owner.MinReadySeconds) * time.Second)
}

// Available reports whether the pod's controller counts it as available.
func (g *Group) Available(pod *rankers.Pod, now time.Time) bool {
	return pod.Serving() && !g.AvailableAt(pod).After(now) && (g.CloneSet == nil || !kruise.InLifecycleHook(pod))
}

// Forecast returns the order in which the group would shrink without Downrank.
func (g *Group) Forecast(now time.Time) stock.Forecast {
	if g.CloneSet != nil {
		return g.CloneSet.Predict(g.Members, func(pod *rankers.Pod) bool { return g.Available(pod, now) })
	}
	return stock.Predict(g.Members, g.Related(), now)
}

// DomainsRead is what a plan assumed about the nodes that hold none of its pods.
type DomainsRead map[*rankers.SpreadConstraint]int

// DomainsChanged reports whether any of the counts is out of date.
func (x *Index) DomainsChanged(read DomainsRead) bool {
	for constraint, count := range read {
		if len(x.domainsOf(constraint)) != count {
			return true
		}
	}
	return false
}

// Groups lists all groups, sorted.
func (x *Index) Groups() []GroupKey {
	x.mutex.RLock()
	keys := map[GroupKey]struct{}{}
	for shape := range x.shapes {
		keys[GroupOf(shape)] = struct{}{}
	}
	x.mutex.RUnlock()
	return slices.SortedFunc(maps.Keys(keys), func(a, b GroupKey) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Owner.Name, b.Owner.Name),
			cmp.Compare(a.Owner.Kind, b.Owner.Kind), cmp.Compare(a.Owner.UID, b.Owner.UID))
	})
}

// Group returns a group's snapshot.
func (x *Index) Group(key GroupKey) *Group {
	x.mutex.RLock()
	defer x.mutex.RUnlock()
	group := &Group{Key: key, Owner: x.ownerOf(key), Workload: x.workloadOf(key), index: x}
	// The operator watches no other kind of parent, and a file must give the same result.
	if kind := group.Workload.OwnerKey().GroupKind; group.Workload != key && (kind == Deployment || kind == Rollout) {
		group.Parent = x.ownerOf(group.Workload)
	}
	for _, shape := range x.byOwner[key.OwnerKey()] {
		if shape.Owner == key.Owner {
			group.Members = x.appendPods(group.Members, shape, (*rankers.Pod).Active)
		}
	}
	if key.OwnerKey().GroupKind == kruise.Kind {
		group.CloneSet = kruise.Complete(ptr.Deref(group.Owner, Owner{}).CloneSet, group.Members)
	}
	return group
}

func (x *Index) appendPods(to []rankers.Candidate, shape *rankers.Shape, wanted func(*rankers.Pod) bool) []rankers.Candidate {
	pods := x.shapes[shape].pods
	to = slices.Grow(to, len(pods))
	for _, pod := range pods {
		if wanted(pod) {
			to = append(to, rankers.Candidate{Pod: pod, Node: x.nodes[pod.NodeName]})
		}
	}
	return to
}

// SelectedBy implements rankers.Cluster.
func (g *Group) SelectedBy(term *framework.AffinityTerm) []rankers.Candidate {
	g.index.mutex.RLock()
	defer g.index.mutex.RUnlock()
	self := &rankers.Shape{Namespace: g.Key.Namespace, Owner: g.Key.Owner}
	var peers []rankers.Candidate
	for _, shape := range g.index.selectedBy(term) {
		if !g.index.sameWorkload(shape, self) {
			peers = g.index.appendPods(peers, shape, (*rankers.Pod).Serving)
		}
	}
	return peers
}

// Selecting implements rankers.Cluster.
func (g *Group) Selecting(target *rankers.Shape) []rankers.Candidate {
	g.index.mutex.RLock()
	defer g.index.mutex.RUnlock()
	var peers []rankers.Candidate
	for shape, input := range g.index.selecting(target) {
		if input&rankers.AffinityPeers != 0 {
			peers = g.index.appendPods(peers, shape, (*rankers.Pod).Serving)
		}
	}
	return peers
}

// Successors implements rankers.Cluster.
func (g *Group) Successors() []rankers.Candidate {
	return g.revisions(func(owner *Owner) bool { return owner.Key != g.Owner.Key && owner.newerThan(g.Owner) })
}

// Rolling reports whether a Deployment is replacing this group's pods without a stop, should it have
// successors. A paused Deployment is not, nor is an Argo Rollout, whose steps may last.
func (g *Group) Rolling() bool {
	return g.Workload.OwnerKey().GroupKind == Deployment && (g.Parent == nil || !g.Parent.Paused)
}

// Related returns the bound pods of all the workload's revisions; none if the owner has no controller.
func (g *Group) Related() []rankers.Candidate { return g.revisions(func(*Owner) bool { return true }) }

func (g *Group) revisions(wanted func(*Owner) bool) []rankers.Candidate {
	if g.Owner == nil {
		return nil
	}
	g.index.mutex.RLock()
	defer g.index.mutex.RUnlock()
	var pods []rankers.Candidate
	for _, sibling := range g.index.children[g.Owner.parentKey()] {
		if !wanted(g.index.owners[sibling]) {
			continue
		}
		for _, shape := range g.index.byOwner[sibling] {
			pods = g.index.appendPods(pods, shape, func(pod *rankers.Pod) bool { return pod.Active() && pod.NodeName != "" })
		}
	}
	return pods
}

// Domains implements rankers.Cluster.
func (g *Group) Domains(constraint *rankers.SpreadConstraint) int {
	count, read := g.DomainsRead[constraint]
	if !read {
		count = len(g.index.domainsOf(constraint))
		if g.DomainsRead == nil {
			g.DomainsRead = DomainsRead{}
		}
		g.DomainsRead[constraint] = count
	}
	return count
}

// DomainNames lists the domains that Domains counts, sorted. The list must not be changed.
func (g *Group) DomainNames(constraint *rankers.SpreadConstraint) []string {
	g.Domains(constraint)
	return g.index.domainsOf(constraint)
}

// Sharers counts the workloads that count each other's pods for the constraint, this one included, and
// gives this one's place among them by name. Each of them arrives at the same count and its own place.
func (g *Group) Sharers(constraint *rankers.SpreadConstraint) (place, count int) {
	g.index.mutex.RLock()
	defer g.index.mutex.RUnlock()
	own := g.Workload.OwnerKey()
	others := sets.New[OwnerKey]()
	for _, shape := range g.index.selectedBy(&constraint.AffinityTerm) {
		// A kind that ignores costs would hold a place and never take its turn.
		kind := GroupOf(shape).OwnerKey().GroupKind
		ranked := IsStandard(kind) || kind == g.Key.OwnerKey().GroupKind
		if ranked && slices.ContainsFunc(g.index.shapes[shape].pods, (*rankers.Pod).Serving) &&
			slices.ContainsFunc(shape.Spread, func(theirs rankers.SpreadConstraint) bool {
				return theirs.TopologyKey == constraint.TopologyKey && theirs.Selector.Matches(g.Members[0].Pod.Labels)
			}) {
			others.Insert(g.index.workloadOf(GroupOf(shape)).OwnerKey())
		}
	}
	others.Delete(own)
	for other := range others {
		if cmp.Or(cmp.Compare(other.Name, own.Name), cmp.Compare(other.Kind, own.Kind)) < 0 {
			place++
		}
	}
	return place, others.Len() + 1
}

// NamespaceLabels implements rankers.Cluster.
func (g *Group) NamespaceLabels(namespace string) labels.Set {
	g.index.mutex.RLock()
	defer g.index.mutex.RUnlock()
	return g.index.namespaceLabels(namespace)
}
