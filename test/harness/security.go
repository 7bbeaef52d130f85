package harness

import (
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// The first administrator of a secured node.
const (
	AdminUser     = "admin"
	AdminPassword = "the-first-password"
)

// PeerName marks a certificate as a node's.
const PeerName = "varve-peer"

// Protocol is how the listener of a secured node lets clients in.
type Protocol string

// The protocols. With TLS nobody logs in; with MutualTLS the administrator is User:CN=admin.
const (
	TLS           Protocol = "TLS"
	MutualTLS     Protocol = "MUTUAL_TLS"
	SASLPlaintext Protocol = "SASL_PLAINTEXT"
	SASLSSL       Protocol = "SASL_SSL"
)

// Security is shared by the nodes of a cluster. It gives each one listener, and with any protocol but SASLPlaintext
// mutual TLS to its peers. A node's own settings beat it.
type Security struct {
	Protocol Protocol
	// Authority issues the certificates of listeners, peers and clients alike.
	Authority *Authority
	// Admin is the administrator's certificate.
	Admin Certificate
}

// NewSecurity keeps its files in dir.
func NewSecurity(dir string, protocol Protocol) (s *Security, err error) {
	s = &Security{Protocol: protocol}
	if s.Authority, err = NewAuthority(filepath.Join(dir, "certificates"), "Varve tests"); err != nil {
		return nil, err
	}
	s.Admin, err = s.Authority.Issue(Identity{Name: AdminUser})
	return s, err
}

func (s *Security) usesTLS() bool { return s != nil && s.Protocol != SASLPlaintext }

func (s *Security) usesSASL() bool { return s != nil && strings.HasPrefix(string(s.Protocol), "SASL") }

// ClientTLS is the administrator's, or nil if there is no TLS. Like ClientOptions, it works on a nil Security.
func (s *Security) ClientTLS() *tls.Config {
	switch {
	case !s.usesTLS():
		return nil
	case s.Protocol == MutualTLS:
		return s.Authority.ClientTLS(s.Admin)
	}
	return s.Authority.ClientTLS()
}

// ClientOptions make a franz-go client the administrator.
func (s *Security) ClientOptions() []kgo.Opt { return s.ClientOptionsAs(AdminUser, AdminPassword) }

// ClientOptionsAs make a franz-go client log in by SCRAM-SHA-256, if the protocol has SASL.
func (s *Security) ClientOptionsAs(user, password string) (options []kgo.Opt) {
	if s.usesTLS() {
		options = append(options, kgo.DialTLSConfig(s.ClientTLS()))
	}
	if s.usesSASL() {
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	}
	return options
}

// ClientEnv is NAME=VALUE pairs that make a client verb the administrator.
func (s *Security) ClientEnv() (env []string) {
	if s.usesTLS() {
		env = append(env, "VARVE_TLS_CA="+s.Authority.File)
	}
	if s.usesSASL() {
		env = append(env, "VARVE_USER="+AdminUser, "VARVE_PASSWORD="+AdminPassword)
	} else if s != nil && s.Protocol == MutualTLS {
		env = append(env, "VARVE_TLS_CERT="+s.Admin.Keystore)
	}
	return env
}

// RenewCertificates replaces the files of the node's certificates with new ones from an authority of the same folder.
func (n *Node) RenewCertificates() (err error) {
	name := fmt.Sprintf("%s-%d", n.Address.Host, n.Address.Kafka)
	if n.Certificate, err = n.Security.Authority.Issue(Identity{Name: "node-" + name, Hosts: []string{n.Address.Host}}); err != nil {
		return err
	}
	n.PeerCertificate, err = n.Security.Authority.Issue(Identity{Name: "peer-" + name, Hosts: []string{PeerName}})
	return err
}

// secure returns the settings and variables that the node's Security stands for.
func (n *Node) secure() (settings Settings, env []string, err error) {
	s := n.Security
	if s == nil {
		return Settings{}, nil, nil
	}
	settings = Settings{"listeners": "SSL://" + n.Broker()}
	if s.usesSASL() {
		settings["listeners"], env = string(s.Protocol)+"://"+n.Broker(), []string{"VARVE_ADMIN_PASSWORD=" + AdminPassword}
	}
	if s.Protocol == MutualTLS {
		settings["ssl.client.auth"], settings["super.users"] = "required", "User:CN="+AdminUser
	}
	if !s.usesTLS() {
		return settings, env, nil
	}
	if n.Certificate.File == "" {
		err = n.RenewCertificates()
	}
	settings["ssl.keystore.location"], settings["ssl.truststore.location"] = n.Certificate.Keystore, s.Authority.File
	settings["varve.peer.tls.ca.file"] = s.Authority.File
	settings["varve.peer.tls.certificate.file"], settings["varve.peer.tls.key.file"] = n.PeerCertificate.File, n.PeerCertificate.KeyFile
	return settings, env, err
}

// Dial opens a bare connection, by TLS if the node has it. It does not log in.
func (n *Node) Dial() (*Conn, error) {
	conn, err := Dial(n.Broker())
	if config := n.Security.ClientTLS(); err == nil && config != nil {
		config.ServerName = n.Address.Host
		conn.Conn = tls.Client(conn.Conn, config)
	}
	return conn, err
}

// Login logs in by PLAIN.
func (c *Conn) Login(user, password string) error {
	response, err := c.Do(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.(*kmsg.SASLHandshakeResponse).ErrorCode); err != nil {
		return err
	}
	if response, err = c.Do(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)}); err != nil {
		return err
	}
	return kerr.ErrorForCode(response.(*kmsg.SASLAuthenticateResponse).ErrorCode)
}
