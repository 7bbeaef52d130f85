package metadata

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// newTLS returns a certificate for loopback that is its own authority.
func newTLS(t *testing.T) TLS {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	certFile := write("CERTIFICATE", certificate)
	return TLS{CertFile: certFile, CAFile: certFile, KeyFile: write("PRIVATE KEY", key)}
}

func TestPeersUseMutualTLS(t *testing.T) {
	t.Parallel()
	nodes, ours := newCluster(t, 3), newTLS(t)
	for _, n := range nodes {
		n.config.TLS = ours
	}
	startAll(nodes)[0].newcomer(4).start().create("t", 1, 4)

	misconfigured := nodes[0].newcomer(5)
	misconfigured.config.TLS = newTLS(t)
	misconfigured.config.TLS.CAFile = ours.CAFile
	short, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, misconfigured.tryStart(short), context.DeadlineExceeded)

	misconfigured.config.TLS.KeyFile = filepath.Join(t.TempDir(), "absent")
	require.ErrorContains(t, misconfigured.tryStart(testContext(t)), "the peer TLS files")
}
