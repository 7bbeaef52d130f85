package broker

import (
	"crypto/tls"
	"net"

	"golang.org/x/time/rate"

	"varve/broker/audit"
	"varve/broker/auth"
	"varve/broker/certs"
	"varve/broker/turnstile"
	"varve/metadata"
	"varve/wire"
)

// certificates are nil where a port has no TLS.
type certificates struct {
	// clients go with the listeners of the settings.
	clients   []*certs.Server
	operators *certs.Server
	peers     *certs.Peers
}

// secure reads the certificates, and puts the ports for clients and for replication behind them.
func (n *Node) secure() error {
	s, own := n.settings, &n.ports.certificates
	keeper, err := certs.NewKeeper(n.logger, n.meter)
	if err != nil {
		return err
	}
	n.undo = append(n.undo, func() error {
		if keeper.Close(); own.peers == nil {
			return nil
		}
		return own.peers.Close()
	})
	own.clients = make([]*certs.Server, len(s.Listeners))
	for i, l := range s.Listeners {
		if !l.Protocol.UsesTLS() {
			continue
		}
		if own.clients[i], err = keeper.Server(l.Name, l.TLS); err != nil {
			return err
		}
		n.ports.clients[i] = wire.NewTLSListener(n.ports.clients[i], own.clients[i].Config())
	}
	if t, ok := s.OperatorTLS(); ok {
		if own.operators, err = keeper.Server("http", t); err != nil {
			return err
		}
	}
	if s.PeerTLS.Enabled() {
		if own.peers, err = keeper.Peers(s.PeerTLS, s.MetadataDir); err != nil {
			return err
		}
	}
	n.ports.replication = n.admitPeers("replication", n.ports.replication)
	n.onClose(func() { _ = n.ports.replication.Close() })
	return nil
}

// admitPeers stands before each of the three peer ports.
func (n *Node) admitPeers(port string, listener net.Listener) net.Listener {
	listener = turnstile.Limit(listener, maxPeerConnections, n.turnedAway(port))
	peers := n.ports.certificates.peers
	if peers == nil {
		return listener
	}
	return turnstile.Handshaken(wire.NewTLSListener(listener, peers.ServerConfig()), maxPeerHandshakes, func(from net.Addr, why error) {
		host, _, _ := net.SplitHostPort(from.String())
		n.audit.LoginFailed(audit.Actor{Principal: string(auth.Anonymous), Host: host, Listener: port}, "TLS", why.Error())
	})
}

// turnedAway logs that a port is full.
func (n *Node) turnedAway(port string) turnstile.Refused {
	sometimes := &rate.Sometimes{Interval: fullPortLogInterval}
	return func(from net.Addr, why error) {
		sometimes.Do(func() { n.logger.Warn("refused a connection", "port", port, "from", from.String(), "cause", why) })
	}
}

// peerTLS is for dialling other nodes. It is nil for plaintext.
func (n *Node) peerTLS() *tls.Config { return n.ports.certificates.peers.ClientConfig() }

func (n *Node) raftTLS() metadata.TLS {
	peers := n.ports.certificates.peers
	if peers == nil {
		return metadata.TLS{}
	}
	return metadata.TLS{Client: peers.ClientConfig(), Name: n.settings.PeerTLS.Name, PairFile: peers.PairFile, AuthorityFile: peers.AuthorityFile}
}
