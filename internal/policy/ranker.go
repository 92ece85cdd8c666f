package policy

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/packing"
	"github.com/downrank/downrank/internal/panics"
	"github.com/downrank/downrank/internal/snapshot"
	"github.com/downrank/downrank/rankers"
)

// ranker returns nil if it cannot be built.
func (b *builder) ranker(source *v1alpha1.RankerConfig, path *field.Path) *Ranker {
	ranker := &Ranker{Name: source.Name, Tier: ptr.Deref(source.Tier, 1), Weight: ptr.Deref(source.Weight, 1), Threshold: ptr.Deref(source.Threshold, 0)}
	b.choice(path.Child("name"), source.Name, slices.Collect(maps.Keys(b.registry))...)
	if ranker.Tier < 1 {
		b.add(field.Invalid(path.Child("tier"), ranker.Tier, "must be 1 or more"))
	}
	if ranker.Weight < 0 || ranker.Weight > maxWeight {
		b.add(field.Invalid(path.Child("weight"), ranker.Weight, fmt.Sprint("must be from 0 to ", maxWeight)))
	}
	if source.Threshold != nil && ranker.Threshold <= 0 {
		b.add(field.Invalid(path.Child("threshold"), ranker.Threshold, "must be above 0"))
	}
	factory, known := b.registry[source.Name]
	if !known || !b.allows(source.Name, path.Child("name")) {
		return nil
	}
	args := b.prune(source.Args, factory.ArgsType(), path.Child("args"))
	var faults field.ErrorList
	if err := panics.Catch(func() { faults = ranker.build(factory, args, path) }); err != nil {
		b.fault(path.Child("name"), source.Name+" "+err.Error())
		return nil
	}
	if b.tenants != nil {
		faults = append(faults, b.tenants.confine(ranker, source.Args, path.Child("args"))...)
	}
	if len(faults) > 0 {
		b.add(faults...)
		return nil
	}
	return ranker
}

// build runs the ranker's own code, which may be a custom build's, and checks what that returns.
func (r *Ranker) build(factory rankers.Factory, args []byte, path *field.Path) field.ErrorList {
	built, faults := factory.Build(args, path.Child("args"))
	if len(faults) > 0 {
		// The traits let a tenant hear of its bounds as well. A ranker that was not fully built may have none.
		_ = panics.Catch(func() { r.Traits = built.Traits() })
		return faults
	}
	broken := func(what string) field.ErrorList {
		return field.ErrorList{field.Invalid(path.Child("name"), field.OmitValueType{}, r.Name+" "+what)}
	}
	r.Independent, _ = built.(rankers.Independent)
	r.Dependent, _ = built.(rankers.Dependent)
	if (r.Independent == nil) == (r.Dependent == nil) {
		return broken("must implement exactly one of rankers.Independent and rankers.Dependent")
	}
	r.Traits = built.Traits()
	r.MarksBusy = r.Independent != nil && slices.Contains(busyRankers, r.Name)
	if r.Traits.Signal != nil && r.Traits.Signal.Schedule().Interval.Duration <= 0 {
		return broken("must give its Traits.Signal a Polling.Interval above 0")
	}
	return nil
}

func (b *builder) enlist(profile *Profile, ranker *Ranker) {
	profile.Rankers = append(profile.Rankers, ranker)
	profile.Reads |= ranker.Traits.Reads
	if ranker.Traits.Reads&rankers.Age != 0 && ranker.Threshold > 0 {
		profile.Reads |= rankers.Clock
	}
	if len(ranker.Traits.PodAnnotations) > 0 {
		profile.Reads |= snapshot.PodAnnotations
		profile.PodAnnotations = append(profile.PodAnnotations, ranker.Traits.PodAnnotations...)
		b.policy.PodAnnotations = append(b.policy.PodAnnotations, ranker.Traits.PodAnnotations...)
	}
	if ranker.Traits.Signal == nil {
		return
	}
	settings, err := json.Marshal(ranker.Traits.Signal)
	if err != nil {
		b.fault(field.NewPath(ranker.Name), err.Error())
	}
	name, namespace := profile.Name, profile.Namespace
	if packing.OfNodes(ranker.Traits.Signal) && namespace != "" {
		// A reading of the nodes goes through the whole cluster, so all tenants share one.
		name, namespace = allTenants, ""
	}
	id := fmt.Sprintf("%s %T %s", name, ranker.Traits.Signal, settings)
	for _, other := range profile.Rankers {
		if other.Signal != nil && other.Signal.ID == id {
			ranker.Signal = other.Signal
			return
		}
	}
	ranker.Signal = &Signal{ID: id, Profile: name, Namespace: namespace, Ranker: ranker.Name, Source: ranker.Traits.Signal, OnDemand: onDemand(ranker.Traits.Signal)}
	if !ranker.Signal.OnDemand {
		profile.Signals = append(profile.Signals, ranker.Signal)
	}
}

func onDemand(source v1alpha1.SignalSource) bool {
	switch source := source.(type) {
	case *v1alpha1.HTTPProbeSource:
		return source.OnDemand
	case *v1alpha1.PrometheusSource:
		return source.OnDemand
	case *v1alpha1.ResourceUsageSource:
		return source.OnDemand
	}
	return false
}
