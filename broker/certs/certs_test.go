package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/metadata/settings"
)

// issued is a certificate and its key, in PEM.
type issued struct {
	certificate, key string
	parsed           *x509.Certificate
	signer           ed25519.PrivateKey
}

// issue makes a peer's certificate that can sign others. It signs itself if there is no issuer.
func issue(t *testing.T, name string, life time.Duration, issuer *issued) *issued {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(life),
		DNSNames: []string{"varve-peer"}, IsCA: true, BasicConstraintsValid: true}
	if issuer == nil {
		issuer = &issued{parsed: template, signer: private}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.parsed, public, issuer.signer)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	parsed, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &issued{block("CERTIFICATE", der), block("PRIVATE KEY", key), parsed, private}
}

func block(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func write(t *testing.T, path, content string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func file(t *testing.T, content string) string {
	return write(t, filepath.Join(t.TempDir(), "f.pem"), content)
}

func TestAKeystoreMeansTheSameHoweverItWasSaved(t *testing.T) {
	intermediate := issue(t, "intermediate", time.Hour, nil)
	leaf := issue(t, "leaf", time.Hour, intermediate)
	clean := leaf.key + leaf.certificate + intermediate.certificate
	for name, saved := range map[string]string{
		"key last":          leaf.certificate + intermediate.certificate + leaf.key,
		"BOM and CRLF":      "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"joined with BOMs":  strings.ReplaceAll(clean, "-----BEGIN", "\ufeff-----BEGIN"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"indented":          strings.ReplaceAll(clean, "\n", " \n\n\t "),
		"no last line end":  strings.TrimSpace(clean),
		"openssl's remarks": strings.ReplaceAll(clean, "-----BEGIN", "Bag Attributes\n    localKeyID: 01\n-----BEGIN") + block("EC PARAMETERS", []byte{1}),
		"ruled off":         strings.ReplaceAll(clean, "-----BEGIN", "---\n- a note\n-----BEGIN"),
	} {
		material, err := Read(Files{Certificate: file(t, saved)})
		require.NoError(t, err, name)
		require.Equal(t, clean, string(material.pairPEM), name)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	good, other, expired := issue(t, "good", time.Hour, nil), issue(t, "other", time.Hour, nil), issue(t, "old", -time.Hour, nil)
	for content, want := range map[string]string{
		"":                                "is empty",
		"\xfe\xed\xfe\xed\x00\x00":        "keytool -importkeystore",
		"\x30\x82\x0a\x01":                "openssl pkcs12",
		good.certificate:                  "holds no private key",
		good.key:                          "holds no certificate",
		good.certificate + other.key:      "does not go with",
		good.key + other.key:              "two private keys",
		expired.certificate + expired.key: "expired at",
		good.certificate + block("ENCRYPTED PRIVATE KEY", []byte{1}):     "openssl pkey",
		good.key + good.certificate + other.certificate[:200]:            "cut short",
		good.key + good.certificate + other.certificate[:8]:              "cut short",
		good.key + other.certificate[:100] + "\n" + good.certificate:     "cut short or damaged",
		good.key + good.certificate + block("CERTIFICATE", []byte{1}):    "malformed",
		strings.Repeat("\n", maxFileBytes) + good.key + good.certificate: "larger than",
	} {
		path := file(t, content)
		_, err := Read(Files{Certificate: path})
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, path)
		require.NotContains(t, err.Error(), strings.Split(good.key, "\n")[1])
	}
}

// settle polls as often as a change needs.
func settle(k *Keeper) {
	k.poll()
	k.poll()
}

func TestOnlyAWholeNewPairReplacesTheOld(t *testing.T) {
	dir, keeper := t.TempDir(), &Keeper{logger: slog.New(slog.DiscardHandler)}
	mount := func(version string, pair *issued) { // as Kubernetes updates a secret
		write(t, filepath.Join(dir, version, "tls.crt"), pair.certificate)
		write(t, filepath.Join(dir, version, "tls.key"), pair.key)
		require.NoError(t, os.Symlink(version, filepath.Join(dir, "next")))
		require.NoError(t, os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "data")))
	}
	mount("1", issue(t, "first", time.Hour, nil))
	chain, key := filepath.Join(dir, "data", "tls.crt"), filepath.Join(dir, "data", "tls.key")
	server, err := keeper.Server("test", settings.TLS{Keystore: chain, Key: key, ClientAuth: settings.ClientAuthNone})
	require.NoError(t, err)
	config := server.Config()
	requireShown := func(name, complaint string) {
		t.Helper()
		current, err := config.GetConfigForClient(nil)
		require.NoError(t, err)
		require.Equal(t, name, current.Certificates[0].Leaf.Subject.CommonName)
		require.Contains(t, server.source.complaint, complaint)
		require.Equal(t, complaint == "", server.source.complaint == "")
	}
	mount("2", issue(t, "second", time.Hour, nil))
	settle(keeper)
	requireShown("second", "")

	intermediate := issue(t, "intermediate", time.Minute, nil)
	third := issue(t, "third", time.Hour, intermediate)
	require.NoError(t, os.Remove(key))
	settle(keeper)
	requireShown("second", "no such file")
	write(t, key, third.key)
	settle(keeper)
	requireShown("second", "does not go with")
	write(t, chain, third.certificate)
	keeper.poll()
	requireShown("second", "does not go with")
	write(t, chain, third.certificate+intermediate.certificate)
	settle(keeper)
	requireShown("third", "")
	require.Equal(t, intermediate.parsed.NotAfter, server.source.expiry())
}

func TestPeersFollowTheirAuthorities(t *testing.T) {
	keeper := &Keeper{logger: slog.New(slog.DiscardHandler)}
	old, next, late := issue(t, "old", time.Hour, nil), issue(t, "next", time.Hour, nil), issue(t, "late", time.Hour, nil)
	first, second, third := issue(t, "first", time.Hour, old), issue(t, "second", time.Hour, next), issue(t, "third", time.Hour, late)
	files := settings.PeerTLS{Name: "varve-peer", Authority: file(t, old.certificate+next.certificate), Certificate: file(t, first.key+first.certificate)}
	peers, err := keeper.Peers(files, t.TempDir())
	require.NoError(t, err)
	trusts := func(shown *issued) error {
		return peers.ClientConfig().VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{shown.parsed}})
	}
	requireCopied := func(pair *issued) {
		t.Helper()
		copied, err := os.ReadFile(peers.PairFile)
		require.NoError(t, err)
		require.Equal(t, pair.key+pair.certificate, string(copied))
	}
	require.NoError(t, trusts(first))

	write(t, files.Certificate, second.key+second.certificate)
	write(t, files.Authority, next.certificate+late.certificate)
	settle(keeper)
	requireCopied(second)
	require.ErrorContains(t, trusts(first), "unknown authority")

	write(t, files.Certificate, third.key+third.certificate)
	settle(keeper)
	requireCopied(second)
	require.Contains(t, peers.source.complaint, "restart each node first")
}
