package builtin

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

// leaseHolder deletes anything but the holder of a Lease.
type leaseHolder struct{ polledLoad }

var _ rankers.Independent = leaseHolder{}

func newLeaseHolder(source v1alpha1.LeaseSource, path *field.Path) (rankers.Ranker, field.ErrorList) {
	faults := completePolling(&source.Polling, defaultInterval, path)
	if source.LeaseName != "" {
		for _, problem := range validation.IsDNS1123Subdomain(source.LeaseName) {
			faults = append(faults, field.Invalid(path.Child("leaseName"), source.LeaseName, problem))
		}
	}
	return leaseHolder{polledLoad{source: &source}}, faults
}

func (r leaseHolder) Traits() rankers.Traits {
	return rankers.Traits{Signal: r.source, LowestFirst: true, Guard: true}
}

func (leaseHolder) Reason(c rankers.Candidate, _ time.Time) string {
	switch {
	case !c.HasSignal:
		return "not known whether it holds a Lease"
	case c.Signal > 0:
		return "holds a Lease"
	}
	return "holds no Lease"
}
