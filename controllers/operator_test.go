package controllers

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gleak"
	"k8s.io/client-go/rest"
)

var _ = Describe("Run", func() {
	DescribeTable("refuses", func(ctx SpecContext, options Options, message string) {
		Expect(Run(ctx, &rest.Config{}, options)).To(MatchError(ContainSubstring(message)))
	},
		Entry("a negative cap", Options{WriteQPS: -1}, "WriteQPS is -1"),
		Entry("a guard with no certificate", Options{GuardAddress: "127.0.0.1:9443"}, "--guard-cert-dir"),
		Entry("a guard with no port", Options{GuardAddress: "9443", GuardCertDir: "."}, `"9443" is not HOST:PORT`),
		Entry("a guard whose certificate is missing", Options{GuardAddress: "127.0.0.1:9443", GuardCertDir: "absent"}, "reading the guard's certificate in absent"),
		Entry("a bad namespace", Options{Namespaces: []string{"Shop"}}, `"Shop" is no namespace name`),
	)

	It("names the Lease as every release has, whatever the order of the namespaces", func() {
		options := Options{Namespaces: []string{"shop", "search", "shop"}}
		Expect(options.complete()).To(Succeed())
		Expect(options.Lease.String()).To(Equal("downrank-system/downrank-fcbf442c"))
		Expect(options.MetricsAddress).To(Equal("0"))
	})

	It("leaves no goroutine behind, and can run again", func() {
		var watches atomic.Int32
		// An API server with no objects and no streaming lists.
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			response.Header().Set("Content-Type", "application/json")
			switch {
			case request.FormValue("sendInitialEvents") != "":
				response.WriteHeader(http.StatusBadRequest)
			case request.FormValue("watch") == "":
				_, _ = io.WriteString(response, `{"gitVersion": "v1.34.0"}`)
			default:
				if strings.HasSuffix(request.URL.Path, "/podgroupcosts") {
					watches.Add(1)
				}
				_ = http.NewResponseController(response).Flush()
				<-request.Context().Done()
			}
		}))
		DeferCleanup(server.Close)
		before := gleak.Goroutines()
		for run := range 2 {
			ctx, stop := context.WithCancel(context.Background())
			ended := make(chan error)
			go func() { ended <- Run(ctx, &rest.Config{Host: server.URL}, Options{}) }()
			Eventually(watches.Load, time.Minute).Should(BeEquivalentTo(run + 1))
			stop()
			Eventually(ended, time.Minute).Should(Receive(BeNil()))
		}
		server.CloseClientConnections()
		Eventually(gleak.Goroutines, time.Minute).ShouldNot(gleak.HaveLeaked(before))
	})
})
