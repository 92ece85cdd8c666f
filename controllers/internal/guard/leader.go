package guard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/utils/clock"
)

const (
	leaderPath = "/guard/leader"
	// leaderServerName asks for the key that the Lease names, in place of the webhook's certificate. That
	// one may differ between replicas while it is being renewed.
	leaderServerName = "leader.downrank.invalid"
	// acknowledgeTimeout is how long the leader may take to show that it is alive.
	acknowledgeTimeout = time.Second
	// leaderlessGrace is for how long a standby judges in the place of a leader that does not answer. It
	// covers a failover. A standby writes nothing, so it could not end a hold on time.
	leaderlessGrace = 20 * time.Second
)

// Leader is the way from a standby to the replica that decides. Each replica's identity in the Lease ends
// with its address and a digest of its key, so finding the leader takes no further right.
type Leader struct {
	clock       clock.PassiveClock
	certificate tls.Certificate
	identity    string

	mutex  sync.Mutex
	holder string
	// client is nil if the holder serves no guard, or is this replica.
	client *http.Client
	url    string
	// silentSince is when the holder first failed to answer, or zero.
	silentSince time.Time
}

// NewLeader is for a replica whose guard listens on that address.
func NewLeader(host string, port int, clock clock.PassiveClock) (*Leader, error) {
	if ip := net.ParseIP(host); host == "" || ip.IsUnspecified() {
		own, err := utilnet.ChooseHostInterface()
		if err != nil {
			return nil, fmt.Errorf("finding the address at which other replicas reach this one; name it in the guard's address: %w", err)
		}
		host = own.String()
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	hostname, hostnameErr := os.Hostname()
	return &Leader{
		clock: clock, certificate: tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: private},
		identity: fmt.Sprintf("%s_%s@%s", hostname, digestOf(certificate), net.JoinHostPort(host, strconv.Itoa(port))),
	}, errors.Join(certificateErr, hostnameErr)
}

func digestOf(certificate []byte) string {
	sum := sha256.Sum256(certificate)
	return hex.EncodeToString(sum[:16])
}

// Lock returns the lock for leader election, through which the Leader learns who holds it.
func (l *Leader) Lock(config *rest.Config, lease types.NamespacedName, labels map[string]string) (resourcelock.Interface, error) {
	config = rest.AddUserAgent(rest.CopyConfig(config), "leader-election")
	// One request that hangs must not use up the time for a renewal.
	config.Timeout = 5 * time.Second
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	lock, err := resourcelock.NewWithLabels(resourcelock.LeasesResourceLock, lease.Namespace, lease.Name,
		client.CoreV1(), client.CoordinationV1(), resourcelock.ResourceLockConfig{Identity: l.identity}, labels)
	return observedLock{lock, l}, err
}

type observedLock struct {
	resourcelock.Interface
	leader *Leader
}

func (o observedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := o.Interface.Get(ctx)
	if err == nil {
		o.leader.observe(record.HolderIdentity)
	}
	return record, raw, err
}

func (l *Leader) observe(holder string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if holder == l.holder {
		return
	}
	if l.client != nil {
		l.client.CloseIdleConnections()
	}
	l.holder, l.client, l.silentSince = holder, nil, time.Time{}
	if name, address, serves := strings.Cut(holder, "@"); serves && holder != l.identity {
		l.client, l.url = clientFor(name[strings.LastIndex(name, "_")+1:]), "https://"+address+leaderPath
	}
}

func clientFor(digest string) *http.Client {
	return &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute, TLSClientConfig: &tls.Config{
		ServerName: leaderServerName, MinVersion: tls.VersionTLS13,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection pins the key.
		VerifyConnection: func(state tls.ConnectionState) error {
			if digestOf(state.PeerCertificates[0].Raw) != digest {
				return errors.New("the server is not the holder of the Lease")
			}
			return nil
		},
	}}}
}

// ask passes a DELETE on to the leader, and reports whether that answered.
func (l *Leader) ask(ctx context.Context, pod podIdentity) (result verdict, answered bool) {
	l.mutex.Lock()
	client, url := l.client, l.url
	l.mutex.Unlock()
	if client != nil {
		result, answered = post(ctx, client, url, pod)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.silentSince = cmp.Or(l.silentSince, l.clock.Now())
	if answered {
		l.silentSince = time.Time{}
	}
	return result, answered
}

func post(ctx context.Context, client *http.Client, url string, pod podIdentity) (result verdict, answered bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	body, err := json.Marshal(pod)
	if err != nil {
		return result, false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return result, false
	}
	giveUp := time.AfterFunc(acknowledgeTimeout, cancel)
	response, err := client.Do(request)
	giveUp.Stop()
	if err != nil {
		return result, false
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, 64<<10))
	answered = err == nil && json.Unmarshal(body, &result) == nil
	return result, answered && slices.Contains(reasonsByOutcome[result.Outcome], result.Reason) && result.Reason != handingOver
}

// abandoned reports whether the leader has not answered for longer than a failover takes. It is false for a nil Leader.
func (l *Leader) abandoned() bool {
	if l == nil {
		return false
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.silentSince.IsZero() && l.clock.Since(l.silentSince) > leaderlessGrace
}

// serveStandby answers a DELETE that a standby passes on. The header goes out at once, as a sign of life.
func (g *Guard) serveStandby(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(response, request.Body, 4<<10))
	var pod podIdentity
	if err == nil {
		err = json.Unmarshal(body, &pod)
	}
	switch {
	case err != nil:
		http.Error(response, "the body names no pod", http.StatusBadRequest)
		return
	case !g.leads():
		http.Error(response, "this replica does not lead", http.StatusServiceUnavailable)
		return
	}
	response.Header().Set("Content-Type", "application/json")
	// A standby that has gone needs no answer.
	if http.NewResponseController(response).Flush() == nil {
		ctx, cancel := context.WithTimeout(request.Context(), forwardedDeadline)
		defer cancel()
		_ = json.NewEncoder(response).Encode(g.review(ctx, pod, false))
	}
}
