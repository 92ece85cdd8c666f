package guard

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Server serves a guard over HTTPS.
type Server struct {
	webhook.Server
	// Certificate is a manager.Runnable that reloads the files.
	Certificate *certwatcher.CertWatcher
}

// NewServer reads tls.crt and tls.key from a folder. It listens once it is started.
func NewServer(g *Guard, host string, port int, certDir string) (*Server, error) {
	watcher, err := certwatcher.New(filepath.Join(certDir, corev1.TLSCertKey), filepath.Join(certDir, corev1.TLSPrivateKeyKey))
	if err != nil {
		return nil, fmt.Errorf("reading the guard's certificate in %s: %w", certDir, err)
	}
	server := webhook.NewServer(webhook.Options{Host: host, Port: port, TLSOpts: []func(*tls.Config){func(config *tls.Config) {
		// The API server asks for nothing else, and HTTP/2 lets an anonymous client open many streams.
		config.NextProtos = []string{"http/1.1"}
		config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			if g.Leader != nil && hello.ServerName == leaderServerName {
				return &g.Leader.certificate, nil
			}
			return watcher.GetCertificate(hello)
		}
	}}})
	server.Register("/guard", &admission.Webhook{Handler: g})
	server.Register(leaderPath, http.HandlerFunc(g.serveStandby))
	return &Server{server, watcher}, nil
}

// Metrics returns the certificate's end. An API server that refuses it never reaches the guard, which then cannot count that.
func (s *Server) Metrics() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "downrank_guard_certificate_expiry_timestamp_seconds", Help: "When the guard's certificate expires.",
	}, func() float64 {
		current, err := s.Certificate.GetCertificate(nil)
		if err != nil || current.Leaf == nil {
			return 0
		}
		return float64(current.Leaf.NotAfter.Unix())
	})
}
