package feed

import (
	"cmp"
	"context"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/downrank/downrank/internal/snapshot"
)

// LoadAutoscalers lists the HPAs once. With an error, the index has those of the namespaces that refused none,
// or keeps what it had if the fault may pass.
func (c *Cluster) LoadAutoscalers(ctx context.Context, index *snapshot.Index) (fault error) {
	var all []*snapshot.Autoscaler
	for _, namespace := range c.Namespaces {
		err := New(c, c.Typed.AutoscalingV1().HorizontalPodAutoscalers(namespace), Sink[*autoscalingv1.HorizontalPodAutoscaler, *snapshot.Autoscaler]{
			Name: "horizontalpodautoscalers", Convert: snapshot.AutoscalerOf, Set: func(each *snapshot.Autoscaler) { all = append(all, each) },
		}).Load(ctx, func(int) {})
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		fault = cmp.Or(fault, err)
	}
	index.SetAutoscalers(all)
	return fault
}
