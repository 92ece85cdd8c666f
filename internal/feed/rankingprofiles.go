package feed

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/internal/policy"
)

const rankingProfiles = "rankingprofiles"

// RankingProfiles returns the client for a namespace, or for all. It is untyped, since one tenant's value
// that does not decode must not fail the list for all.
func (c *Cluster) RankingProfiles(namespace string) dynamic.ResourceInterface {
	return c.Dynamic.Resource(v1alpha1.GroupVersion.WithResource(rankingProfiles)).Namespace(namespace)
}

// SubmittedOf returns the object's record, or nil if its status was made unreadable.
func SubmittedOf(object *unstructured.Unstructured) *policy.Submitted {
	encoded, err := object.MarshalJSON()
	if err != nil {
		return nil
	}
	submitted, _ := policy.SubmittedOf(encoded)
	return submitted
}

// ReadRankingProfiles lists those of a namespace, or of all.
func (c *Cluster) ReadRankingProfiles(ctx context.Context, namespace string) (all []*policy.Submitted, err error) {
	err = New(c, c.RankingProfiles(namespace), RankingProfileSink(func(submitted *policy.Submitted) { all = append(all, submitted) })).Load(ctx, func(int) {})
	return all, err
}

// RankingProfileSink lacks Delete and Known.
func RankingProfileSink(set func(*policy.Submitted)) Sink[*unstructured.Unstructured, *policy.Submitted] {
	return Sink[*unstructured.Unstructured, *policy.Submitted]{Name: rankingProfiles, Convert: SubmittedOf, Set: func(submitted *policy.Submitted) {
		if submitted != nil {
			set(submitted)
		}
	}}
}
