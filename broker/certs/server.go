package certs

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	"varve/metadata/settings"
)

// Server is the certificates of a port for clients or operators.
type Server struct {
	source   *source
	settings settings.TLS

	mu sync.Mutex
	// refused holds the digests of chains that refusedBy did not trust.
	refused   map[[sha256.Size]byte]bool
	refusedBy *x509.CertPool
	forgetAt  time.Time
}

// Server follows the files of a port.
func (k *Keeper) Server(use string, t settings.TLS) (*Server, error) {
	files := Files{Certificate: t.Keystore, Key: t.Key}
	if t.ClientAuth != settings.ClientAuthNone {
		files.Authorities = t.Truststore
	}
	source, err := k.follow(use, files, func(*Material) error { return nil })
	if err != nil {
		return nil, fmt.Errorf("the certificates for %s: %w", use, err)
	}
	return &Server{source: source, settings: t}, nil
}

// Config checks clients' certificates as the settings say.
func (s *Server) Config() *tls.Config {
	return s.ConfigAsking(map[settings.ClientAuth]tls.ClientAuthType{
		settings.ClientAuthRequested: tls.VerifyClientCertIfGiven, settings.ClientAuthRequired: tls.RequireAndVerifyClientCert,
	}[s.settings.ClientAuth])
}

// ConfigAsking is Config with another demand on clients.
func (s *Server) ConfigAsking(demand tls.ClientAuthType) *tls.Config {
	return s.source.serverConfig(func(config *tls.Config) {
		if config.ClientAuth = demand; s.settings.TLS12 {
			config.MinVersion = tls.VersionTLS12
		}
		if !s.settings.TLS13 {
			config.MaxVersion = tls.VersionTLS12
		}
	})
}

// VerifyClient checks a chain that the handshake did not. It remembers refusals, since one handshake lets a stranger
// present its chain with any number of requests.
func (s *Server) VerifyClient(chain []*x509.Certificate) error {
	roots, hash := s.source.current.Load().Roots, sha256.New()
	for _, certificate := range chain {
		hash.Write(certificate.Raw)
	}
	digest := [sha256.Size]byte(hash.Sum(nil))
	s.mu.Lock()
	if now := time.Now(); roots != s.refusedBy || now.After(s.forgetAt) || len(s.refused) >= maxRefusals {
		s.refused, s.refusedBy, s.forgetAt = map[[sha256.Size]byte]bool{}, roots, now.Add(refusalMemory)
	}
	refused, known := s.refused, s.refused[digest]
	s.mu.Unlock()
	if known {
		return errors.New("the chain has just been refused")
	}
	err := verify(chain, roots, x509.ExtKeyUsageClientAuth)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		refused[digest] = true
	}
	return err
}

// serverConfig gives each connection the material of its time.
func (s *source) serverConfig(adjust func(*tls.Config)) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		material := s.current.Load()
		config := &tls.Config{
			Certificates: []tls.Certificate{*material.Pair}, ClientCAs: material.Roots, MinVersion: tls.VersionTLS13,
			// A ticket would outlast the trust in the certificate that earned it.
			SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true,
		}
		adjust(config)
		return config, nil
	}}
}
