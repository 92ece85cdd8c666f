package builtin

import (
	"strings"
	"time"

	"github.com/downrank/downrank/rankers"
)

// taintToleration deletes first the pod with the most untolerated taints, of any effect.
type taintToleration struct{}

var _ rankers.Independent = taintToleration{}

func (taintToleration) Traits() rankers.Traits { return rankers.Traits{Reads: rankers.NodeTaints} }

func (taintToleration) Value(c rankers.Candidate, _ time.Time) (float64, bool) {
	return float64(len(untoleratedTaints(c))), true
}

func (taintToleration) Reason(c rankers.Candidate, _ time.Time) string {
	if keys := untoleratedTaints(c); len(keys) > 0 {
		return "does not tolerate its node's taint " + strings.Join(keys, ", ")
	}
	return "tolerates all its node's taints"
}

func untoleratedTaints(c rankers.Candidate) []string {
	if c.Node == nil {
		return nil
	}
	var keys []string
	for i := range c.Node.Taints {
		if taint := &c.Node.Taints[i]; !c.Pod.Tolerates(taint) {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}
