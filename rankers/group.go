package rankers

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kube-scheduler/framework"
)

// Group is the snapshot that a Dependent ranker starts from.
type Group struct {
	// Candidates are the pods to put in order. Pods that go first whatever their cost are left out.
	Candidates []Candidate
	// Kept are the members that outlive every candidate, by someone else's cost.
	Kept    []Candidate
	Cluster Cluster
	Now     time.Time
}

// Cluster answers questions about what lies outside a group.
type Cluster interface {
	// SelectedBy returns the ready pods of other workloads that one of the group's own terms selects.
	SelectedBy(term *framework.AffinityTerm) []Candidate
	// Selecting returns the ready pods of other workloads with an affinity term that selects the shape.
	Selecting(shape *Shape) []Candidate
	// Successors returns the bound pods, ready or not, of the workload's newer revisions.
	Successors() []Candidate
	// Domains counts the domains that the scheduler may use for the constraint.
	Domains(constraint *SpreadConstraint) int
	// NamespaceLabels returns a namespace's labels.
	NamespaceLabels(namespace string) labels.Set
}
