package signals

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/downrank/downrank/api/v1alpha1"
	"github.com/downrank/downrank/rankers"
)

const (
	maxProbeBody    = 128
	maxProbeHeaders = 16 << 10
)

// metadataAddresses are the clouds' metadata services that lie outside the link-local ranges.
var metadataAddresses = []netip.Addr{
	netip.MustParseAddr("fd00:ec2::254"), netip.MustParseAddr("fd20:ce::254"),
	netip.MustParseAddr("100.100.100.200"), netip.MustParseAddr("168.63.129.16"),
}

// probeAddress returns the pod's IP if it is safe to contact. Whoever can write a pod's status chooses it.
func probeAddress(podIP string) (netip.Addr, error) {
	address, err := netip.ParseAddr(podIP)
	if err != nil {
		return netip.Addr{}, errors.New("it has no valid IP address")
	}
	zoned := address.Zone() != ""
	address = address.Unmap()
	if zoned || !address.IsGlobalUnicast() && !address.IsLoopback() || slices.Contains(metadataAddresses, address) {
		return netip.Addr{}, fmt.Errorf("its address %s is refused", address)
	}
	return address, nil
}

func noRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// httpProbe asks one pod for its number.
type httpProbe struct {
	*v1alpha1.HTTPProbeSource
	client *http.Client
}

func newHTTPProbe(settings *v1alpha1.HTTPProbeSource) httpProbe {
	return httpProbe{settings, &http.Client{
		// A custom ranker's source may state no timeout.
		Timeout: cmp.Or(settings.Timeout.Duration, settings.Interval.Duration), CheckRedirect: noRedirect,
		// No proxy, and no idle connection held to each of thousands of pods.
		Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxProbeHeaders},
	}}
}

func (p httpProbe) ask(ctx context.Context, pod *rankers.Pod) (float64, error) {
	return p.send(ctx, pod, false)
}

// send can also tell the pod that it is leaving.
func (p httpProbe) send(ctx context.Context, pod *rankers.Pod, leaving bool) (float64, error) {
	address, err := probeAddress(pod.IP)
	if err != nil {
		return 0, err
	}
	host := netip.AddrPortFrom(address, uint16(p.Port)).String()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+"/"+strings.TrimPrefix(p.Path, "/"), http.NoBody)
	if err != nil {
		return 0, err
	}
	if leaving {
		request.Header.Set(v1alpha1.LeavingHeader, "true")
	}
	response, err := p.client.Do(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return 0, fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxProbeBody+1))
	if err != nil {
		return 0, err
	}
	// The body is not echoed: a wrong path may give something private.
	value, err := strconv.ParseFloat(strings.TrimSpace(string(body)), 64)
	if err != nil || len(body) > maxProbeBody {
		return 0, fmt.Errorf("its answer is not one number of at most %d bytes", maxProbeBody)
	}
	return value, nil
}
