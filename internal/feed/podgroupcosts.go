package feed

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/gentype"
	"k8s.io/client-go/rest"

	"github.com/downrank/downrank/api/v1alpha1"
)

// PodGroupCostClient is a typed client for one namespace.
type PodGroupCostClient = *gentype.ClientWithList[*v1alpha1.PodGroupCost, *v1alpha1.PodGroupCostList]

// PodGroupCosts returns a function that gives the client for a namespace.
func (c *Cluster) PodGroupCosts() (func(namespace string) PodGroupCostClient, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(c.Config)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	restClient, err := rest.RESTClientForConfigAndClient(config, c.HTTP)
	return func(namespace string) PodGroupCostClient {
		return gentype.NewClientWithList("podgroupcosts", restClient, runtime.NewParameterCodec(scheme), namespace,
			func() *v1alpha1.PodGroupCost { return &v1alpha1.PodGroupCost{} },
			func() *v1alpha1.PodGroupCostList { return &v1alpha1.PodGroupCostList{} })
	}, err
}
