package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"varve/metadata/settings"
)

// Peers is the mutual TLS between nodes. A peer is whoever has a certificate that the authority issued and that carries
// the peer name. Every peer can do all that any other can, so its address is not checked.
type Peers struct {
	// PairFile and AuthorityFile are checked copies for etcd's raft transport, which takes only files. It reads the
	// first for each connection, and the second once.
	PairFile, AuthorityFile string

	source *source
	name   string
	// firstRoots are the authorities that the raft transport trusts.
	firstRoots *x509.CertPool
}

// Peers follows the files, and keeps the copies in dir until [Peers.Close].
func (k *Keeper) Peers(t settings.PeerTLS, dir string) (p *Peers, err error) {
	p = &Peers{name: t.Name, PairFile: filepath.Join(dir, "peer.pem"), AuthorityFile: filepath.Join(dir, "peer-ca.pem")}
	if p.source, err = k.follow("peers", Files{t.Certificate, t.Key, t.Authority}, p.accept); err != nil {
		return nil, fmt.Errorf("the certificates for peers (varve.peer.tls.*): %w", err)
	}
	return p, nil
}

// accept refuses a certificate that other nodes would refuse.
func (p *Peers) accept(m *Material) error {
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		if err := p.verify(m.chain, m.Roots, usage); err != nil {
			return fmt.Errorf("this node's certificate must come from the authority, for both serverAuth and clientAuth: %w", err)
		}
	}
	if p.firstRoots == nil {
		p.firstRoots = m.Roots
		if err := replace(p.AuthorityFile, m.rootsPEM); err != nil {
			return err
		}
	} else if verify(m.chain, p.firstRoots, x509.ExtKeyUsageServerAuth) != nil {
		return errors.New("the certificate's authority is new since this node started; add it to varve.peer.tls.ca.file and restart each node first")
	}
	return replace(p.PairFile, m.pairPEM)
}

func replace(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (p *Peers) verify(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	if err := verify(chain, roots, usage); err != nil {
		return err
	}
	if !slices.ContainsFunc(chain[0].DNSNames, func(name string) bool { return strings.EqualFold(name, p.name) }) {
		return fmt.Errorf("%.200q is no peer's certificate: it lacks the DNS name %s", chain[0].Subject, p.name)
	}
	return nil
}

// ServerConfig is for all three peer ports.
func (p *Peers) ServerConfig() *tls.Config {
	return p.source.serverConfig(func(config *tls.Config) {
		config.ClientAuth, config.NextProtos = tls.RequireAnyClientCert, []string{"h2"} // which only gRPC offers
		config.VerifyConnection = p.verifier(x509.ExtKeyUsageClientAuth)
	})
}

// ClientConfig is for dialling them. It is nil if p is.
func (p *Peers) ClientConfig() *tls.Config {
	if p == nil {
		return nil
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, DynamicRecordSizingDisabled: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return p.source.current.Load().Pair, nil },
		// The usual check would keep to the authorities of the first day.
		InsecureSkipVerify: true, VerifyConnection: p.verifier(x509.ExtKeyUsageServerAuth),
	}
}

func (p *Peers) verifier(usage x509.ExtKeyUsage) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		return p.verify(state.PeerCertificates, p.source.current.Load().Roots, usage)
	}
}

// Close removes the copies. The keeper must have been closed.
func (p *Peers) Close() error { return errors.Join(os.Remove(p.PairFile), os.Remove(p.AuthorityFile)) }
