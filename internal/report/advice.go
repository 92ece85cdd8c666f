package report

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

const perRevisionAdvice = "add matchLabelKeys: [" + appsv1.DefaultDeploymentUniqueLabelKey + "] to the constraint"

// countsAllRevisions reports whether a Deployment's spread constraint would also count the pods of its next revision.
func countsAllRevisions(group *snapshot.Group, pod *rankers.Pod) bool {
	if group.Workload.OwnerKey().GroupKind != snapshot.Deployment {
		return false
	}
	next := labels.Set{}
	maps.Copy(next, pod.Labels)
	next[appsv1.DefaultDeploymentUniqueLabelKey] += "-next"
	return slices.ContainsFunc(pod.Spread, func(constraint rankers.SpreadConstraint) bool { return constraint.Selector.Matches(next) })
}

// revisionAdvice names the Deployments that a rollout can leave uneven.
func (p *Page) revisionAdvice(r *Report) {
	workloads := sets.New[string]()
	for _, group := range r.Groups {
		if group.countsAllRevisions {
			workloads.Insert(group.Namespace + "/" + group.Workload)
		}
	}
	if workloads.Len() == 0 {
		return
	}
	named := sets.List(workloads)[0]
	if workloads.Len() > 1 {
		named += " and " + text.Count(workloads.Len()-1, "other")
	}
	p.line(plain, "A rollout can leave %s uneven, since a spread constraint counts old and new pods together.", named)
	p.line(plain, "Downrank makes that rare. To rule it out, %s.", perRevisionAdvice)
}
