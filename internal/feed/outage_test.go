package feed

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	clocktesting "k8s.io/utils/clock/testing"
)

var _ = Describe("A request that fails", func() {
	var (
		readyz   atomic.Int32
		attempts atomic.Int32
		now      *clocktesting.FakeClock
		done     chan error
	)
	start := func(ctx context.Context, status int32) {
		readyz.Store(status)
		attempts.Store(0)
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) { response.WriteHeader(int(readyz.Load())) }))
		DeferCleanup(server.Close)
		cluster, err := Connect(&rest.Config{Host: server.URL}, nil)
		Expect(err).NotTo(HaveOccurred())
		now, done = clocktesting.NewFakeClock(time.Time{}), make(chan error, 1)
		cluster.clock = now
		go func() {
			_, err := throughOutage(ctx, cluster, func() (int32, error) {
				if attempts.Add(1) > 1 && readyz.Load() == http.StatusOK {
					return 0, nil
				}
				return 0, errors.New("failed")
			})
			done <- err
		}()
	}
	pass := func(seconds int) {
		for range seconds {
			Eventually(now.HasWaiters, time.Minute, time.Millisecond).Should(BeTrue())
			now.Step(time.Second)
		}
	}

	DescribeTable("is left to the reflector's backoff if the server is there", func(ctx SpecContext, status int) {
		start(ctx, int32(status))
		Eventually(done, time.Minute).Should(Receive(MatchError("failed")))
	}, Entry("and ready", http.StatusOK), Entry("and hides /readyz", http.StatusForbidden))

	It("is repeated seldom while the server is away, and within a second of its return", func(ctx SpecContext) {
		start(ctx, http.StatusBadGateway)
		pass(65)
		Eventually(now.HasWaiters, time.Minute).Should(BeTrue())
		Expect(attempts.Load()).To(BeEquivalentTo(7))
		readyz.Store(http.StatusOK)
		pass(1)
		Eventually(done, time.Minute).Should(Receive(BeNil()))
	})
})
