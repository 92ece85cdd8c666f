package builtin

import (
	"fmt"
	"time"

	"github.com/downrank/downrank/rankers"
)

// priority deletes first the pod with the lowest priority.
type priority struct{}

var _ rankers.Independent = priority{}

func (priority) Traits() rankers.Traits { return rankers.Traits{LowestFirst: true} }

func (priority) Value(c rankers.Candidate, _ time.Time) (float64, bool) {
	return float64(c.Pod.Priority), true
}

func (priority) Reason(c rankers.Candidate, _ time.Time) string {
	return fmt.Sprintf("its priority is %d, and lower priorities go first", c.Pod.Priority)
}
