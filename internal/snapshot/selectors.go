package snapshot

import (
	"maps"

	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kube-scheduler/framework"

	"github.com/downrank/downrank/rankers"
)

// labelKey files shapes by a label that they have, or that they select. With no key it stands for all
// shapes of the namespace, and with no namespace for any namespace.
type labelKey struct{ namespace, key, value string }

func labelKeysOf(shape *rankers.Shape, namespace string) []labelKey {
	keys := make([]labelKey, 1, len(shape.Labels)+1)
	keys[0] = labelKey{namespace: namespace}
	for key, value := range shape.Labels {
		keys = append(keys, labelKey{namespace, key, value})
	}
	return keys
}

// filedKeys are the shape's keys in Index.byLabel.
func filedKeys(shape *rankers.Shape) []labelKey {
	return append(labelKeysOf(shape, shape.Namespace), labelKeysOf(shape, "")...)
}

func (x *Index) linkShape(shape *rankers.Shape) *shapeEntry {
	entry := &shapeEntry{}
	x.shapes[shape] = entry
	x.byOwner.add(GroupOf(shape).OwnerKey(), shape)
	for _, key := range filedKeys(shape) {
		x.byLabel.add(key, shape)
	}
	anchors := sets.New[labelKey]()
	for i := range shape.Spread {
		anchors.Insert(x.anchorsOf(&shape.Spread[i].AffinityTerm)...)
	}
	for i := range shape.PodAffinity {
		anchors.Insert(x.anchorsOf(&shape.PodAffinity[i].AffinityTerm)...)
	}
	entry.anchors = anchors.UnsortedList()
	for _, key := range entry.anchors {
		x.bySelector.add(key, shape)
	}
	return entry
}

func (x *Index) unlinkShape(shape *rankers.Shape) {
	x.byOwner.remove(GroupOf(shape).OwnerKey(), shape)
	for _, key := range filedKeys(shape) {
		x.byLabel.remove(key, shape)
	}
	for _, key := range x.shapes[shape].anchors {
		x.bySelector.remove(key, shape)
	}
	delete(x.shapes, shape)
}

// anchorsOf returns disjoint keys of which every shape that the term selects has one: those of the
// requirement that the fewest shapes meet.
func (x *Index) anchorsOf(term *framework.AffinityTerm) []labelKey {
	requirements, selectable := term.Selector.Requirements()
	if !selectable {
		return nil
	}
	namespaces := term.Namespaces
	if _, anyNamespace := term.NamespaceSelector.Requirements(); anyNamespace {
		namespaces = sets.New("")
	}
	expand := func(key string, values sets.Set[string]) (keys []labelKey, shapes int) {
		for namespace := range namespaces {
			for value := range values {
				keys = append(keys, labelKey{namespace, key, value})
				shapes += len(x.byLabel[labelKey{namespace, key, value}])
			}
		}
		return keys, shapes
	}
	best, fewest := expand("", sets.New(""))
	for _, requirement := range requirements {
		switch requirement.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if keys, shapes := expand(requirement.Key(), sets.New(requirement.ValuesUnsorted()...)); shapes <= fewest {
				best, fewest = keys, shapes
			}
		default:
		}
	}
	return best
}

// selectedBy returns the shapes that the term selects.
func (x *Index) selectedBy(term *framework.AffinityTerm) []*rankers.Shape {
	var selected []*rankers.Shape
	for _, key := range x.anchorsOf(term) {
		for _, shape := range x.byLabel[key] {
			if shape.SelectedBy(term, x.namespaceLabels(shape.Namespace)) {
				selected = append(selected, shape)
			}
		}
	}
	return selected
}

// selecting returns the shapes that select the target, and by which kind of rule.
func (x *Index) selecting(target *rankers.Shape) map[*rankers.Shape]rankers.Input {
	found := map[*rankers.Shape]rankers.Input{}
	namespaceLabels := x.namespaceLabels(target.Namespace)
	for _, key := range filedKeys(target) {
		for _, shape := range x.bySelector[key] {
			for i := range shape.Spread {
				if target.SelectedBy(&shape.Spread[i].AffinityTerm, namespaceLabels) {
					found[shape] |= rankers.SpreadPeers
				}
			}
			for i := range shape.PodAffinity {
				if target.SelectedBy(&shape.PodAffinity[i].AffinityTerm, namespaceLabels) {
					found[shape] |= rankers.AffinityPeers
				}
			}
		}
	}
	maps.DeleteFunc(found, func(shape *rankers.Shape, _ rankers.Input) bool { return x.sameWorkload(shape, target) })
	return found
}

// touchPeers tells the other workloads on which ready pods of this shape bear.
func (x *Index) touchPeers(caused *effects, changed *rankers.Shape) {
	if caused.silent {
		return
	}
	for shape, input := range x.selecting(changed) {
		caused.touch(shape, input)
	}
	for i := range changed.PodAffinity {
		for _, shape := range x.selectedBy(&changed.PodAffinity[i].AffinityTerm) {
			if !x.sameWorkload(shape, changed) {
				caused.touch(shape, rankers.AffinityPeers)
			}
		}
	}
}
