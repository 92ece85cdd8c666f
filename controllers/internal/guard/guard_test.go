package guard

import (
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/downrank/downrank/rankers"
)

func within(from, margin time.Duration) OmegaMatcher {
	return And(BeNumerically(">=", from), BeNumerically("<=", from+margin))
}

var _ = Describe("The guard", func() {
	It("admits at once what is none of its business", inFakeTime(func() {
		h := newHarness("holdBusyFor: 1h", 1, 1, 1).start().lead()
		defer h.stop()
		h.scale(0)
		h.Change("p1", func(pod *rankers.Pod) { pod.Ready = false })
		h.ChangeNode("b1", func(node *corev1.Node) {
			node.Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoExecute}}
		})
		h.Change("p2", func(pod *rankers.Pod) { pod.NodeName = "b1" })
		for name, change := range map[string]func(*admission.Request){
			"another user":     func(r *admission.Request) { r.UserInfo.Username = "person" },
			"a dry run":        func(r *admission.Request) { r.DryRun = new(true) },
			"a collection":     func(r *admission.Request) { r.Name = "" },
			"a namesake":       func(r *admission.Request) { r.OldObject = deleteOf("other").OldObject },
			"an unready pod":   func(r *admission.Request) { *r = deleteOf("p1") },
			"a taint's victim": func(r *admission.Request) { *r = deleteOf("p2") },
		} {
			request := deleteOf("p0")
			change(&request)
			Expect(h.guard.Handle(context.Background(), request).Allowed).To(BeTrue(), name)
		}
		Expect(h.allows("p0")).To(BeFalse())
	}))

	It("takes a tie as good enough, and counts a repeated request once", inFakeTime(func() {
		h := newHarness("", 1, 0, 0, 0).start().lead()
		defer h.stop()
		h.scale(2)
		Expect([]bool{h.allows("p3"), h.allows("p3"), h.allows("p0"), h.allows("p2")}).To(Equal([]bool{true, true, false, true}))
		Expect(h.patches.Load()).To(BeEquivalentTo(1))
	}))

	It("asks the API server when the DELETE comes before the owner's new size", inFakeTime(func() {
		h := newHarness("", 1, 0, 0).start().lead()
		defer h.stop()
		h.liveReplicas.Store(2)
		Expect(h.finish()).To(HaveKeyWithValue("p1", within(ownerWait, 10*time.Millisecond)))
		Expect(h.ownerReads.Load()).To(BeEquivalentTo(1))
	}))

	It("gives way within 10 s to a controller that does not take better victims", inFakeTime(func() {
		h := newHarness("", 1, 0, 0).start().lead()
		defer h.stop()
		h.ignoresCosts = true
		h.scale(2)
		Expect(h.finish()).To(HaveKeyWithValue("p0", within(patience, 3*time.Second)))
	}))

	It("holds for hours with few writes, counts from the first refusal, and gives the next scale-down a hold of its own", inFakeTime(func() {
		h := newHarness("holdBusyFor: 2h", 1, 1, 1, 1, 1).start().lead()
		defer h.stop()
		h.scale(2)
		time.AfterFunc(time.Hour, func() { h.hint("p4", 0) })
		went := h.finish()
		Expect(went).To(HaveKeyWithValue("p4", within(time.Hour, 3*time.Second)))
		delete(went, "p4")
		Expect(slices.Collect(maps.Values(went))).To(And(HaveLen(2), HaveEach(within(2*time.Hour, 3*time.Second))))
		Expect(h.patches.Load()).To(BeNumerically("<=", 4))

		h.scale(1)
		Expect(h.finish()).To(ConsistOf(within(2*time.Hour, 3*time.Second)))
		time.Sleep(time.Minute)
		Expect(h.guarded.Load()).To(BeFalse())
		h.guard.mutex.Lock()
		left := []int{len(h.guard.scaleDowns), len(h.guard.namespaces)}
		h.guard.mutex.Unlock()
		Expect(left).To(HaveEach(0))
	}))

	DescribeTable("once a held scale-down is called off", func(after time.Duration, change func(*harness), allowed bool) {
		inFakeTime(func() {
			h := newHarness("holdBusyFor: 1h", 1, 1).start().lead()
			defer h.stop()
			h.scale(1)
			Expect(h.allows("p0")).To(BeFalse())
			time.Sleep(time.Minute)
			h.scale(2)
			time.Sleep(after)
			change(h)
			Expect(h.allows("p1")).To(Equal(allowed))
		})()
	},
		Entry("refuses a retry that was under way", time.Duration(0), func(*harness) {}, false),
		Entry("also after the hold has ended", time.Second, func(*harness) {}, false),
		Entry("but not for long", retriesLast+time.Second, func(*harness) {}, true),
		Entry("nor if the API server was not asked", time.Second, func(h *harness) {
			h.guard.ownerReads.AllowN(time.Now(), h.guard.ownerReads.Burst())
			h.guard.ownerReads.SetLimit(0)
		}, true),
		Entry("and lets a new scale-down take an idle pod", time.Second, func(h *harness) { h.hint("p1", 0); h.liveReplicas.Store(1) }, true),
	)

	It("goes on with an earlier leader's hold", inFakeTime(func() {
		h := newHarness("holdBusyFor: 1h", 1)
		h.recordedHold = time.Now().Add(-50 * time.Minute)
		h.scale(0)
		defer h.start().lead().stop()
		since, _ := h.guard.Hold(h.Group)
		Expect(since).To(Equal(h.recordedHold))
		Expect(h.finish()).To(ConsistOf(within(10*time.Minute, 3*time.Second)))
	}))

	It("ends a hold that it could no longer end on time", inFakeTime(func() {
		h := newHarness("holdBusyFor: 1h", 1, 1).start().lead()
		defer h.stop()
		h.scale(0)
		time.AfterFunc(time.Minute, func() {
			h.denied.Store(true)
			h.hint("p0", 0)
		})
		Expect(h.finish()).To(And(HaveLen(2), HaveEach(BeNumerically("<", 6*time.Minute))))
	}))

	Describe("on a standby with no leader", func() {
		standby := func(guard string, hints ...int) *harness {
			h := newHarness(guard, hints...)
			h.guard.Leader = &Leader{clock: clock.RealClock{}}
			h.scale(1)
			return h.start()
		}

		It("writes nothing, and delays a scale-down by less than 10 s", inFakeTime(func() {
			h := standby("", 1, 0)
			defer h.stop()
			Expect(h.finish()).To(ConsistOf(within(patience, patience)))
			Expect(h.patches.Load()).To(BeZero())
		}))

		It("holds for as long as a failover takes, and no longer", inFakeTime(func() {
			h := standby("holdBusyFor: 1h", 1, 1)
			defer h.stop()
			Expect(h.finish()).To(ConsistOf(within(leaderlessGrace, leaderlessGrace)))
		}))

		It("goes on as the leader", inFakeTime(func() {
			h := standby("holdBusyFor: 1h", 1, 1)
			defer h.stop()
			time.AfterFunc(15*time.Second, func() { h.lead() })
			Expect(h.finish()).To(ConsistOf(within(time.Hour, 3*time.Second)))
		}))
	})

	It("has one refusal for a replica that is stopping", inFakeTime(func() {
		h := newHarness("", 0, 0).start().lead()
		h.stop()
		h.scale(1)
		Expect(h.guard.Handle(context.Background(), deleteOf("p0")).Result.Message).To(ContainSubstring("is stopping"))
	}))
})

var _ = Describe("A standby", func() {
	It("believes only the server whose key the Lease names", func(ctx SpecContext) {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(response, `{"outcome": "refused", "reason": "held"}`)
		}))
		port := int(netip.MustParseAddrPort(server.Listener.Addr().String()).Port())
		var replicas [3]*Leader
		for i := range replicas {
			var err error
			replicas[i], err = NewLeader("127.0.0.1", port, clock.RealClock{})
			Expect(err).NotTo(HaveOccurred())
		}
		serving, earlier, standby := replicas[0], replicas[1], replicas[2]
		server.TLS = &tls.Config{Certificates: []tls.Certificate{serving.certificate}, MinVersion: tls.VersionTLS13}
		server.StartTLS()
		DeferCleanup(server.Close)
		for holder, believed := range map[string]bool{serving.identity: true, earlier.identity: false, "a-release-with-no-guard_1234": false} {
			standby.observe(holder)
			_, answered := standby.ask(ctx, podIdentity{})
			Expect(answered).To(Equal(believed), holder)
		}
	})
})
