package cost

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/downrank/downrank/controllers/internal/policysource"
)

const (
	stateRanked     = "Ranked"
	victimPredicted = "predicted"
	victimMissed    = "missed"
)

var (
	plans = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "downrank_plans_total", Help: "Times that a group was planned.",
	})
	writes = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "downrank_writes_total", Help: "Pod patches, by result.",
	}, []string{"result"})
	writerConflicts = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "downrank_writer_conflicts_total", Help: "Costs of Downrank's that someone else changed or removed.",
	})
	victims = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "downrank_victims_total", Help: "Pods deleted by a scale-down, by whether the order named them.",
	}, []string{"outcome"})
	eventToCost = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "downrank_event_to_cost_seconds", Help: "Time from seeing a change to having written all the costs that it moves.",
		Buckets: []float64{0.125, 0.25, 0.5, 0.75, 1, 2, 5, 15, 60, 300},
	})

	groupsDesc      = prometheus.NewDesc("downrank_groups", "Groups, by state: Ranked, or the reason why not.", []string{"state"}, nil)
	podsDesc        = prometheus.NewDesc("downrank_pods", "Active pods, by the state of their group.", []string{"state"}, nil)
	backlogDesc     = prometheus.NewDesc("downrank_write_backlog", "Pod patches that are planned and not yet written.", nil, nil)
	policyValidDesc = prometheus.NewDesc("downrank_policy_valid", "1 if the policy as it stands is valid, else 0.", nil, nil)
	pausedDesc      = prometheus.NewDesc("downrank_paused", "1 if the policy is paused or this is a dry run, else 0.", nil, nil)
	signalAgeDesc   = prometheus.NewDesc("downrank_signal_age_seconds", "Time since a signal last gave a value.", []string{"profile", "ranker"}, nil)
)

func registerMetrics(registry prometheus.Registerer, r *reconciler, policies policysource.Source) error {
	// A series that starts at its first increment hides that increment from rate().
	for _, result := range writeResults {
		writes.WithLabelValues(result)
	}
	victims.WithLabelValues(victimPredicted)
	victims.WithLabelValues(victimMissed)
	var errs []error
	for _, collector := range []prometheus.Collector{plans, writes, writerConflicts, victims, eventToCost, gauges{r, policies}} {
		errs = append(errs, registry.Register(collector))
	}
	return errors.Join(errs...)
}

// gauges reads the operator's state at each scrape.
type gauges struct {
	*reconciler
	policies policysource.Source
}

func (gauges) Describe(into chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{groupsDesc, podsDesc, backlogDesc, policyValidDesc, pausedDesc, signalAgeDesc} {
		into <- desc
	}
}

func (g gauges) Collect(into chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		into <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	flag := map[bool]float64{true: 1}
	groups, pods, backlog := map[string]int{stateRanked: 0}, map[string]int{}, 0
	g.groups.eachOutcome(func(result *outcome) {
		if result.state != "" {
			groups[result.state]++
			pods[result.state] += result.pods
			backlog += result.backlog
		}
	})
	for state, count := range groups {
		gauge(groupsDesc, float64(count), state)
		gauge(podsDesc, float64(pods[state]), state)
	}
	gauge(backlogDesc, float64(backlog))
	state, _ := g.policies.Current()
	gauge(policyValidDesc, flag[state != nil && state.Fault == nil])
	rules := g.policy()
	gauge(pausedDesc, flag[g.dryRun || rules != nil && rules.Paused])

	// A profile may list a ranker twice; the older of the two is shown.
	ages := map[[2]string]float64{}
	for signal, age := range g.pollers.Ages() {
		labels := [2]string{signal.Profile, signal.Ranker}
		ages[labels] = max(ages[labels], age.Seconds())
	}
	for labels, age := range ages {
		gauge(signalAgeDesc, age, labels[:]...)
	}
}
