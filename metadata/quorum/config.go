// Package quorum runs a node's part in the raft group, which is etcd's server: founding the group, finding it,
// entering and leaving it. It hands out a [Link] to the keyspace and knows nothing of what the keys mean.
package quorum

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"go.etcd.io/etcd/client/pkg/v3/transport"

	"varve/wire/kafka"
)

// Config describes one node.
type Config struct {
	// Dir holds the raft state.
	Dir  string
	Node kafka.NodeID
	// Voters founds the group at the first start, and later only says where to find it. Empty means this node alone.
	Voters []Voter
	// Every node listens at Raft. Only members of the group listen at Metadata.
	Raft, Metadata Endpoint
	TLS            TLS
	Logger         *slog.Logger
}

// Voter says where a node's raft port is.
type Voter struct {
	ID      kafka.NodeID
	Address string
}

// Endpoint is a host:port to listen at, and the one that peers are told. Advertise defaults to Bind, and port 0 in
// it stands for the port that was bound.
type Endpoint struct{ Bind, Advertise string }

// TLS names the PEM files for mutual TLS between peers. The zero value means plaintext.
type TLS struct{ CertFile, KeyFile, CAFile string }

// listen returns the listener and the address to advertise.
func (e Endpoint) listen(purpose string) (net.Listener, string, error) {
	host, port, err := net.SplitHostPort(cmp.Or(e.Advertise, e.Bind))
	if err != nil {
		return nil, "", fmt.Errorf("the %s address: %w", purpose, err)
	}
	listener, err := net.Listen("tcp", e.Bind)
	if err != nil {
		return nil, "", fmt.Errorf("cannot open the %s port (stop what uses it, or move it with varve.peer.%s.port): %w", purpose, purpose, err)
	}
	if port == "0" {
		_, port, _ = net.SplitHostPort(listener.Addr().String())
	}
	return listener, net.JoinHostPort(host, port), nil
}

// network is how this node reaches its peers and is reached by them.
type network struct {
	info transport.TLSInfo
	// server and client are nil for plaintext.
	server, client *tls.Config
	scheme         string
	// dialer connects from the bound address, so that a firewall can tell which node a connection belongs to.
	dialer net.Dialer
}

func newNetwork(config Config) (*network, error) {
	n := &network{scheme: "http://", dialer: net.Dialer{Timeout: askTimeout}}
	if files := config.TLS; files != (TLS{}) {
		n.scheme = "https://"
		n.info = transport.TLSInfo{CertFile: files.CertFile, KeyFile: files.KeyFile, TrustedCAFile: files.CAFile, ClientCertAuth: true}
		var err error
		if n.server, err = n.info.ServerConfig(); err == nil {
			n.client, err = n.info.ClientConfig()
		}
		if err != nil {
			return nil, fmt.Errorf("the peer TLS files: %w", err)
		}
	}
	host, _, _ := net.SplitHostPort(config.Raft.Bind)
	if ip := net.ParseIP(host); ip != nil && !ip.IsUnspecified() {
		n.dialer.LocalAddr = &net.TCPAddr{IP: ip}
		n.info.LocalAddr = host
		if ip.To4() == nil {
			n.info.LocalAddr = "[" + host + "]"
		}
	}
	return n, nil
}
