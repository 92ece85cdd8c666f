package builtin

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/downrank/downrank/internal/packing"
	"github.com/downrank/downrank/rankers"
)

type nodeLabelArgs struct {
	// Spot puts the clouds' spot nodes ahead of DeleteFirst.
	Spot bool `json:"spot"`
	// DeleteFirst lists node selectors; pods on nodes that match an earlier one go sooner.
	DeleteFirst []metav1.LabelSelector `json:"deleteFirst"`
}

// nodeLabel deletes by an ordered list of node selectors. Each step of the list matches any of its selectors.
type nodeLabel struct{ steps [][]labels.Selector }

var _ rankers.Independent = nodeLabel{}

func newNodeLabel(args nodeLabelArgs, path *field.Path) (rankers.Ranker, field.ErrorList) {
	var ranker nodeLabel
	var faults field.ErrorList
	if args.Spot {
		var spot []labels.Selector
		for _, label := range packing.SpotLabels {
			spot = append(spot, label.AsSelector())
		}
		ranker.steps = append(ranker.steps, spot)
	}
	for i := range args.DeleteFirst {
		selector, wrong := compileSelector(path.Child("deleteFirst").Index(i), &args.DeleteFirst[i])
		ranker.steps, faults = append(ranker.steps, []labels.Selector{selector}), append(faults, wrong...)
	}
	if len(ranker.steps) == 0 {
		faults = append(faults, field.Required(path.Child("deleteFirst"), "list node selectors, or set spot: true"))
	}
	return ranker, faults
}

func (nodeLabel) Traits() rankers.Traits { return rankers.Traits{Reads: rankers.NodeLabels} }

func (r nodeLabel) Value(c rankers.Candidate, _ time.Time) (float64, bool) {
	step, _ := r.firstMatch(c.Node)
	return float64(len(r.steps) - step), true
}

func (r nodeLabel) Reason(c rankers.Candidate, _ time.Time) string {
	if _, selector := r.firstMatch(c.Node); selector != nil {
		return "its node matches " + selector.String()
	}
	return "its node matches no listed selector"
}

func (r nodeLabel) firstMatch(node *rankers.Node) (int, labels.Selector) {
	for i, step := range r.steps {
		for _, selector := range step {
			if node != nil && selector.Matches(node.Labels) {
				return i, selector
			}
		}
	}
	return len(r.steps), nil
}
