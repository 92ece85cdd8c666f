package signals

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

var _ = Describe("The guard's refresher", func() {
	var (
		p         *polled
		refresher *Refresher
		pods      []*rankers.Pod
		mutex     sync.Mutex
		answer    string
		headers   []string
	)
	setAnswer := func(body string) {
		mutex.Lock()
		defer mutex.Unlock()
		answer = body
	}
	takeHeaders := func() (taken []string) {
		mutex.Lock()
		defer mutex.Unlock()
		taken, headers = headers, nil
		return taken
	}
	read := func() (bool, error) {
		return refresher.Read(context.Background(), p.Rules.Profiles[0], pods, func(*rankers.Pod) bool { return false })
	}
	announce := func() bool { return refresher.Announce(context.Background(), p.Rules.Profiles[0], pods[:1]) }
	value := func() string {
		return fmt.Sprint(refresher.Readings(p.members())(p.poller.signal)(pods[0]))
	}
	BeforeEach(func() {
		answer, headers = "0", nil
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			mutex.Lock()
			defer mutex.Unlock()
			headers = append(headers, request.Header.Get(v1alpha1.LeavingHeader))
			_, _ = io.WriteString(response, answer)
		}))
		DeferCleanup(server.Close)
		p = newPolled(fmt.Sprintf("{name: HTTPProbe, args: {port: %d}}", netip.MustParseAddrPort(server.Listener.Addr().String()).Port()))
		refresher, pods = p.pollers.NewRefresher(), []*rankers.Pod{p.members()[0].Pod, p.members()[1].Pod}
	})

	It("reads a group at most once a second, and asks a pod that is leaving once more", func() {
		Expect(read()).To(BeTrue())
		Expect(read()).To(BeFalse())
		Expect(takeHeaders()).To(Equal([]string{"", ""}))
		setAnswer("1")
		Expect(announce()).To(BeTrue())
		Expect(announce()).To(BeFalse())
		Expect(takeHeaders()).To(Equal([]string{"true"}))
		Expect(value()).To(Equal("1 true"))
		p.clock.Step(time.Second)
		Expect(read()).To(BeTrue())
	})

	It("falls back on the poller's value until that expires", func() {
		p.answer(0, samples{podKey(pods[0]): 4}, nil)
		setAnswer("broken")
		_, fault := read()
		Expect(fault).To(MatchError(ContainSubstring("2 of 2 pods gave no number")))
		Expect(value()).To(Equal("4 true"))
		p.clock.Step(time.Minute + time.Second)
		Expect(value()).To(Equal("0 false"))
	})

	It("never asks a host-network pod", func() {
		shape := *pods[0].Shape
		shape.HostNetwork = true
		pods = []*rankers.Pod{{Shape: &shape, Name: "host", IP: "127.0.0.1"}}
		_, fault := read()
		Expect(fault).To(MatchError(ContainSubstring("no value")))
		Expect(announce()).To(BeFalse())
		Expect(takeHeaders()).To(BeEmpty())
	})
})
