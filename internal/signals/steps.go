package signals

import (
	"cmp"
	"math"

	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/api/v1alpha1"
)

// hysteresis is how far past its step's edge a value must go to leave it. Jitter of 10% either way
// spans a ratio of 1.22, so it never does.
const hysteresis = 1.25

// stepOf returns the power of the step factor that is nearest to the value, or 0 if that is idle.
func stepOf(steps *v1alpha1.Steps, value float64) float64 {
	size := math.Abs(value)
	if size == 0 || size < ptr.Deref(steps.IdleBelow, 0) {
		return 0
	}
	factor := cmp.Or(steps.StepFactor, 2)
	return math.Copysign(math.Pow(factor, math.Round(math.Log(size)/math.Log(factor))), value)
}

// nextStep stays on the previous step while the value is near it.
func nextStep(steps *v1alpha1.Steps, value, previous float64) float64 {
	a, b := stepOf(steps, value/hysteresis), stepOf(steps, value*hysteresis)
	if min(a, b) <= previous && previous <= max(a, b) {
		return previous
	}
	return stepOf(steps, value)
}
