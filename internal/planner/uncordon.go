package planner

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/rankers"
)

// A cordon brings a node's pods to the front of their zone. Afterwards nothing but the assumed spread over
// hosts speaks against leaving them there, and that alone moves no pod; else each fresh node's pods, which
// also join at the front, would cost twice the writes. So the caller says which nodes were tainted.

// restoreBudget is the most rewrites to spend for each pod on a node that is back.
const restoreBudget = 4

// taintedNodes returns the nodes whose pods a ranker takes early for the node's taints or cordon.
func (r *ranking) taintedNodes() []string {
	nodes := sets.New[string]()
	for i, p := range r.plugins {
		if !r.varies[i] || p.Traits.Reads&rankers.NodeTaints == 0 {
			continue
		}
		lowest := slices.Min(p.values)
		for pod, value := range p.values {
			if node := r.pods[pod].Node; value > lowest && node != nil && (node.Unschedulable || len(node.Taints) > 0) {
				nodes.Insert(node.Name)
			}
		}
	}
	if nodes.Len() == 0 {
		return nil
	}
	return sets.List(nodes)
}

// spreadOut returns the order with the pods of those nodes at even distances, and their number.
func (r *ranking) spreadOut(order []int, nodes []string) (spread []int, pods int) {
	// Pods can trade places if only their host tells them apart.
	type likeness struct {
		zone     string
		class    rankers.Class
		sortRank uint32
	}
	places := map[likeness][]int{}
	for at, pod := range order {
		if node := r.pods[pod].Node; node != nil {
			key := likeness{node.Zone, r.fixedClass[pod], r.sortRank[pod]}
			places[key] = append(places[key], at)
		}
	}
	spread = slices.Clone(order)
	for _, alike := range places {
		for _, node := range nodes {
			pods += r.spreadOutNode(spread, alike, node, nodes)
		}
	}
	return spread, pods
}

// spreadOutNode cuts the places into as many stretches as the node has pods among them, and gives each
// stretch one. It returns that number.
func (r *ranking) spreadOutNode(order, places []int, node string, restored []string) int {
	hostAt := func(at int) string { return r.pods[order[at]].Pod.NodeName }
	onNode := func(places []int) []int {
		return slices.DeleteFunc(slices.Clone(places), func(at int) bool { return hostAt(at) != node })
	}
	pods := len(onNode(places))
	var surplus []int
	var lacking [][]int
	for i := range pods {
		stretch := places[i*len(places)/pods : (i+1)*len(places)/pods]
		if own := onNode(stretch); len(own) > 0 {
			surplus = append(surplus, own[1:]...)
		} else {
			lacking = append(lacking, stretch)
		}
	}
	// The pods that come forward in exchange are taken from all hosts alike.
	taken := map[string]int{}
	for i, stretch := range lacking {
		others := slices.DeleteFunc(slices.Clone(stretch), func(at int) bool { return slices.Contains(restored, hostAt(at)) })
		if len(others) == 0 {
			continue
		}
		partner := slices.MinFunc(others, func(a, b int) int { return taken[hostAt(a)] - taken[hostAt(b)] })
		taken[hostAt(partner)]++
		order[surplus[i]], order[partner] = order[partner], order[surplus[i]]
	}
	return pods
}
