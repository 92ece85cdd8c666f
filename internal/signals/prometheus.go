package signals

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/transport"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

const maxQueryResult = 64 << 20

type prometheus struct {
	*v1alpha1.PrometheusSource
	// client is made anew after a fault, so that a file which was missing or has changed is read again.
	client promv1.API
}

func (p *prometheus) connect() (promv1.API, error) {
	roundTripper, err := transport.New(&transport.Config{BearerTokenFile: p.BearerTokenFile, TLS: transport.TLSConfig{CAFile: p.CAFile}})
	if err != nil {
		return nil, err
	}
	// A redirect would take the token to another server.
	client, err := promapi.NewClient(promapi.Config{Address: p.Address, Client: &http.Client{Transport: boundedBodies{roundTripper}, CheckRedirect: noRedirect}})
	return promv1.NewAPI(client), err
}

func (p *prometheus) query(ctx context.Context) (model.Vector, error) {
	if p.client == nil {
		client, err := p.connect()
		if err != nil {
			return nil, err
		}
		p.client = client
	}
	ctx, cancel := context.WithTimeout(ctx, p.Timeout.Duration)
	defer cancel()
	result, _, err := p.client.Query(ctx, p.Query, time.Time{}, promv1.WithTimeout(p.Timeout.Duration))
	if err != nil {
		p.client = nil
		return nil, err
	}
	vector, isVector := result.(model.Vector)
	if !isVector {
		return nil, fmt.Errorf("the query gives a %T, not an instant vector", result)
	}
	return vector, nil
}

func (p *prometheus) collect(ctx context.Context, pods []*rankers.Pod) (samples, error) {
	vector, err := p.query(ctx)
	if err != nil {
		return nil, err
	}
	byPod := make(map[types.NamespacedName]float64, len(vector))
	for _, series := range vector {
		name := types.NamespacedName{
			Namespace: string(series.Metric[model.LabelName(p.NamespaceLabel)]), Name: string(series.Metric[model.LabelName(p.PodLabel)]),
		}
		value := float64(series.Value)
		if series.Histogram != nil {
			value = math.NaN()
		}
		// Of several series the busiest counts, and one NaN spoils them all.
		if earlier, seen := byPod[name]; seen {
			value = max(value, earlier)
		}
		byPod[name] = value
	}
	found := samples{}
	for _, pod := range pods {
		if value, present := byPod[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}]; present {
			found[podKey(pod)] = value
		}
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("none of the query's %d series names a ranked pod in the labels %q and %q", len(vector), p.NamespaceLabel, p.PodLabel)
	}
	return found, nil
}

type boundedBodies struct{ next http.RoundTripper }

func (b boundedBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxQueryResult)
	}
	return response, err
}
