package history

import "github.com/prometheus/client_golang/prometheus"

const (
	victimPredicted = "predicted"
	victimMissed    = "missed"

	basisActual   = "actual"
	basisForecast = "stock_forecast"
)

type metrics struct {
	victims, busy, constraints, zones, nodes *prometheus.CounterVec
}

func newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	const bases = " The basis is actual, or a forecast of stock Kubernetes in the same scale-downs."
	m := &metrics{
		victims:     counter("downrank_victims_total", "Pods deleted by a scale-down, by whether the order named them.", "outcome"),
		busy:        counter("downrank_busy_victims_total", "Victims that were busy, by whether an idle pod was left."+bases, "basis", "idle_left"),
		constraints: counter("downrank_constraints_broken_total", "Spread constraints that a scale-down took past maxSkew."+bases, "basis"),
		zones:       counter("downrank_zones_lost_total", "Zones that a scale-down emptied, though enough pods were left to keep them."+bases, "basis"),
		nodes:       counter("downrank_nodes_emptied_total", "Nodes that a scale-down left empty."+bases, "basis"),
	}
	// A series that starts at its first increment hides that increment from rate().
	m.victims.WithLabelValues(victimPredicted)
	m.victims.WithLabelValues(victimMissed)
	m.count(outcome{}, outcome{})
	return m
}

func (m *metrics) countVictim(predicted bool) {
	label := victimMissed
	if predicted {
		label = victimPredicted
	}
	m.victims.WithLabelValues(label).Inc()
}

func (m *metrics) count(actual, forecast outcome) {
	for basis, result := range map[string]outcome{basisActual: actual, basisForecast: forecast} {
		m.busy.WithLabelValues(basis, "true").Add(result.busyWithIdle)
		m.busy.WithLabelValues(basis, "false").Add(result.busyWithoutIdle)
		m.constraints.WithLabelValues(basis).Add(result.constraintsBroken)
		m.zones.WithLabelValues(basis).Add(result.zonesLost)
		m.nodes.WithLabelValues(basis).Add(result.nodesEmptied)
	}
}

// Metrics returns the controller's collectors. They serve on a standby too.
func (c *Controller) Metrics() []prometheus.Collector {
	return []prometheus.Collector{c.metrics.victims, c.metrics.busy, c.metrics.constraints, c.metrics.zones, c.metrics.nodes}
}
