package builtin

import (
	"time"

	"github.com/downrank/downrank/internal/text"
	"github.com/downrank/downrank/rankers"
)

// restarts deletes first the pod with the container that restarted most.
type restarts struct{}

var _ rankers.Independent = restarts{}

func (restarts) Traits() rankers.Traits { return rankers.Traits{Reads: rankers.PodRestarts} }

func (restarts) Value(c rankers.Candidate, _ time.Time) (float64, bool) {
	return float64(mostRestarts(c.Pod)), true
}

func (restarts) Reason(c rankers.Candidate, _ time.Time) string {
	return "restarted " + text.Count(int(mostRestarts(c.Pod)), "time")
}

func mostRestarts(pod *rankers.Pod) int32 { return max(pod.Restarts, pod.SidecarRestarts) }
