package harness

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const certificateLife = 48 * time.Hour

// Authority issues certificates, as PEM files in one folder.
type Authority struct {
	// File holds its own certificate.
	File string

	dir  string
	root tls.Certificate
}

// Identity is what a certificate says.
type Identity struct {
	// Name is the common name, so the principal is User:CN=<Name>.
	Name string
	// Hosts are DNS names and IP addresses.
	Hosts []string
	// Expiry is two days from now if it is zero.
	Expiry time.Time
}

// Certificate is good for both a server and a client.
type Certificate struct {
	// Keystore holds what both KeyFile and File do.
	File, KeyFile, Keystore string
	Pair                    tls.Certificate
}

// NewAuthority makes an authority whose files are in dir.
func NewAuthority(dir, name string) (*Authority, error) {
	root, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(certificateLife),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		return nil, err
	}
	a := &Authority{File: filepath.Join(dir, "ca.pem"), dir: dir, root: root}
	return a, errors.Join(os.MkdirAll(dir, 0o755), replaceFile(a.File, certificatePEM(root)))
}

// Issue makes a certificate. Its files are named after the identity, and replace those of an earlier one.
func (a *Authority) Issue(identity Identity) (Certificate, error) {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: identity.Name}, NotAfter: cmp.Or(identity.Expiry, time.Now().Add(certificateLife)),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range identity.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	pair, err := sign(template, &a.root)
	if err != nil {
		return Certificate{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return Certificate{}, err
	}
	base := filepath.Join(a.dir, identity.Name)
	c := Certificate{File: base + ".crt", KeyFile: base + ".key", Keystore: base + ".keystore.pem", Pair: pair}
	key, chain := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), certificatePEM(pair)
	return c, errors.Join(replaceFile(c.File, chain), replaceFile(c.KeyFile, key), replaceFile(c.Keystore, slices.Concat(key, chain)))
}

// ClientTLS trusts the authority, and shows a certificate if given one, whichever authorities the server asks for.
func (a *Authority) ClientTLS(shown ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(a.root.Leaf)
	if len(shown) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &shown[0].Pair, nil }
	}
	return config
}

// sign makes a key and its certificate, which is self-signed if there is no issuer.
func sign(template *x509.Certificate, issuer *tls.Certificate) (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore = time.Now().Add(-certificateLife)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func certificatePEM(pair tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
}

// replaceFile lets no reader see half of the content.
func replaceFile(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
