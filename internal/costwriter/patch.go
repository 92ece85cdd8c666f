package costwriter

import (
	"context"
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

// Patch sets a pod's cost, or with cost 0 removes what Downrank wrote. The UID and the resource
// version make it fail on a pod that was replaced, or whose cost someone has set since it was read.
func Patch(ctx context.Context, client metadata.Interface, name types.NamespacedName, uid types.UID, resourceVersion string, current rankers.Cost, cost int32) (*metav1.PartialObjectMetadata, error) {
	var value *string
	if cost != 0 {
		value = new(strconv.Itoa(int(cost)))
	}
	var patch struct {
		Metadata struct {
			UID             types.UID          `json:"uid"`
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.ResourceVersion = uid, resourceVersion
	patch.Metadata.Annotations = map[string]*string{v1alpha1.WrittenCostAnnotation: value}
	if cost != 0 || current.Origin == rankers.OwnCost {
		patch.Metadata.Annotations[v1alpha1.CostAnnotation] = value
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return client.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(name.Namespace).
		Patch(ctx, name.Name, types.MergePatchType, body, metav1.PatchOptions{FieldManager: "downrank"})
}
