package feed

import (
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"
)

const (
	readyPoll    = time.Second
	readyTimeout = 2 * time.Second
	// pollsPerAttempt bounds the wait, since a server may serve while one of its checks fails.
	pollsPerAttempt = 10
)

// throughOutage repeats a request for as long as it fails and the API server is not ready. A reflector
// would back off for up to a minute, and stay blind that long after the server's return. Its backoff still
// applies to the errors of a server that is there.
func throughOutage[T any](ctx context.Context, cluster *Cluster, request func() (T, error)) (T, error) {
	for {
		result, err := request()
		if err == nil || ctx.Err() != nil || cluster.ready(ctx) {
			return result, err
		}
		if !cluster.away.Swap(true) {
			logr.FromContextOrDiscard(ctx).Error(err, "The API server is away")
		}
		for range pollsPerAttempt {
			select {
			case <-ctx.Done():
				return result, err
			case <-cluster.clock.After(readyPoll):
			}
			if cluster.ready(ctx) {
				break
			}
		}
	}
}

// ready is true also for a server that hides /readyz, since that is an answer.
func (c *Cluster) ready(ctx context.Context) bool {
	bounded, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	var status int
	c.Typed.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(bounded).StatusCode(&status)
	ready := status != 0 && status < http.StatusInternalServerError
	if ready && c.away.Swap(false) {
		logr.FromContextOrDiscard(ctx).Info("The API server is back")
	}
	return ready
}
