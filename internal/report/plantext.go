package report

import (
	"strings"

	"github.com/downrank/downrank/internal/text"
)

// Plan writes the summary that the plan command shows. Wide adds each ranked group. The explain
// command, with the flags that pick the same input, is suggested for the first risk.
func (p *Page) Plan(r *Report, wide bool, explain string) {
	var risky, ranked, skipped []row
	pods := 0
	for _, group := range r.Groups {
		pods += group.PodCount
		ranked = append(ranked, cells(group.Namespace, group.Workload, group.Name, group.Profile, group.PodCount, group.Writes, group.Pods[0].Name))
		for _, risk := range group.Risks {
			risky = append(risky, cells(group.Namespace, group.Workload, group.PodCount, risk.AtSize, risk.Message))
		}
	}
	for _, group := range r.Skipped {
		skipped = append(skipped, cells(group.Namespace, orDash(group.Workload), group.PodCount, group.Reason, group.Message))
	}
	p.caveats(r)
	p.gap()
	if len(risky) > 0 {
		p.line(alarm, "At risk in stock Kubernetes")
		p.table(cells("NAMESPACE", "WORKLOAD", "PODS", "SCALED TO", "IT COULD"), risky)
	} else {
		p.line(plain, "No ranked workload is at risk in stock Kubernetes.")
	}
	if len(skipped) > 0 {
		p.gap()
		p.line(bold, "Not ranked")
		p.table(cells("NAMESPACE", "WORKLOAD", "PODS", "REASON", "DETAIL"), skipped)
	}
	if wide && len(ranked) > 0 {
		p.gap()
		p.line(bold, "Ranked")
		p.table(cells("NAMESPACE", "WORKLOAD", "GROUP", "PROFILE", "PODS", "WRITES", "NEXT VICTIM"), ranked)
	}
	p.gap()
	p.line(plain, "Downrank ranks %s in %s. Running it would cause %s.",
		text.Count(pods, "pod"), text.Count(len(r.Groups), "group"), text.Count(r.Writes, "pod write"))
	p.revisionAdvice(r)
	for _, group := range r.Groups {
		if len(group.Risks) > 0 {
			p.line(plain, "For one group's order: %s -n %s %s/%s --to %d", explain, group.Namespace, strings.ToLower(group.Kind), group.Name, group.Risks[0].AtSize)
			break
		}
	}
}
