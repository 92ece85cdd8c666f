package guard

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	verdicts  *prometheus.CounterVec
	seconds   prometheus.Histogram
	refreshes prometheus.Counter
}

func newMetrics() *metrics {
	m := &metrics{
		verdicts: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "downrank_guard_verdicts_total", Help: "Pod DELETEs that the guard answered, by verdict and reason.",
		}, []string{"verdict", "reason"}),
		seconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "downrank_guard_seconds", Help: "Time that the guard took to answer.",
			Buckets: []float64{0.001, 0.005, 0.02, 0.05, 0.1, 0.3, 1, 2, 3},
		}),
		refreshes: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "downrank_guard_refreshes_total", Help: "Times that the guard read a group's signals afresh.",
		}),
	}
	// A series that starts at its first increment hides that increment from rate().
	for outcome, reasons := range reasonsByOutcome {
		for _, why := range reasons {
			m.verdicts.WithLabelValues(string(outcome), string(why))
		}
	}
	return m
}

// Metrics returns the guard's collectors.
func (g *Guard) Metrics() []prometheus.Collector {
	heldPods := prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "downrank_guard_held_pods", Help: "Busy pods that a scale-down is waiting for."}, g.heldPods)
	return []prometheus.Collector{g.metrics.verdicts, g.metrics.seconds, g.metrics.refreshes, heldPods}
}

func (g *Guard) heldPods() (pods float64) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	for _, s := range g.scaleDowns {
		pods += float64(s.shown.pods)
	}
	return pods
}
