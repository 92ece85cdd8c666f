package main

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/downrank/downrank/rankers"
)

// nodeExpiry deletes first from the node that expires soonest, by a time in one of its annotations.
type nodeExpiry struct {
	Annotation string `json:"annotation"`
}

var _ rankers.Independent = nodeExpiry{}

func newNodeExpiry(args nodeExpiry, path *field.Path) (rankers.Ranker, field.ErrorList) {
	if args.Annotation == "" {
		return nil, field.ErrorList{field.Required(path.Child("annotation"), "name the annotation that holds the time")}
	}
	return args, nil
}

func (nodeExpiry) Traits() rankers.Traits {
	return rankers.Traits{Reads: rankers.NodeAnnotations | rankers.Age, LowestFirst: true}
}

// Value is the seconds that are left. It abstains for a node with no expiry, whose pods then go last.
func (r nodeExpiry) Value(c rankers.Candidate, now time.Time) (float64, bool) {
	if c.Node == nil {
		return 0, false
	}
	expires, err := time.Parse(time.RFC3339, c.Node.Annotations[r.Annotation])
	return float64(expires.Unix() - now.Unix()), err == nil
}

func (r nodeExpiry) Reason(c rankers.Candidate, now time.Time) string {
	if _, expires := r.Value(c, now); expires {
		return "its node expires at " + c.Node.Annotations[r.Annotation]
	}
	return "its node does not expire"
}
