package settings

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const plaintext = string(Plaintext)

// Endpoint is a port to listen on, and how others reach it.
type Endpoint struct {
	Host string
	// Port is 0 for any free one.
	Port           int
	AdvertisedHost string
	// AdvertisedPort is 0 if it is the port that was bound.
	AdvertisedPort int
}

// Address returns what to pass to net.Listen.
func (e Endpoint) Address() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// network holds the address settings as they were given.
type network struct {
	bind, advertise, peerBind, peerAdvertise string
	insecure                                 bool
	kafkaPort                                int
	listeners, advertised                    []Listener
	protocols                                map[string]Protocol
	controllerNames                          string
	// defaults holds the settings that were given without a listener's prefix.
	defaults Listener
	// noPeers is set for a replay broker.
	noPeers bool
}

func isWildcard(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "" || err == nil && addr.IsUnspecified()
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}

// firstReachable returns the first host that names one machine, or "".
func firstReachable(hosts ...string) string {
	return cmp.Or(slices.DeleteFunc(hosts, isWildcard)...)
}

// resolveNetwork fills in every endpoint.
func (b *Broker) resolveNetwork(layers [][]assignment) ([]string, error) {
	n := b.network
	for _, host := range []string{n.advertise, n.peerAdvertise} {
		if host != "" && isWildcard(host) {
			return nil, fmt.Errorf("nobody can connect to the advertised host %s; advertise a name or address of this machine", host)
		}
	}
	if n.bind == "" {
		return nil, errors.New("--bind is empty; name an address, or 0.0.0.0 for every interface")
	}
	warnings, err := b.resolveListeners()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(b.configureListeners(layers), b.PeerTLS.check()); err != nil {
		return nil, err
	}
	clientHost := firstReachable(n.advertise, n.bind, b.Listeners[0].AdvertisedHost)
	peerHost := firstReachable(n.peerAdvertise, n.peerBind, clientHost)
	bound := slices.Clone(b.Listeners)
	for _, own := range []struct {
		name             string
		endpoint         *Endpoint
		host, advertised string
	}{
		{"varve.http.port", &b.HTTP, n.bind, clientHost},
		{"varve.view.port", &b.View, n.bind, clientHost},
		{"varve.peer.replication.port", &b.Replication, cmp.Or(n.peerBind, n.bind), peerHost},
		{"varve.peer.raft.port", &b.Raft, cmp.Or(n.peerBind, n.bind), peerHost},
		{"varve.peer.metadata.port", &b.Metadata, cmp.Or(n.peerBind, n.bind), peerHost},
	} {
		own.endpoint.Host, own.endpoint.AdvertisedHost = own.host, own.advertised
		bound = append(bound, Listener{Name: own.name, Endpoint: *own.endpoint})
	}
	return warnings, cmp.Or(b.checkExposure(), checkBound(bound))
}

// checkExposure refuses a port that another machine can reach, and that lets anybody in or shows them a password.
func (b *Broker) checkExposure() error {
	refuse := func(what string, e Endpoint, lack, cure string) error {
		if isLoopback(e.Host) || b.network.insecure {
			return nil
		}
		return fmt.Errorf("%s at %s is beyond loopback and %s; %s or, on a network that you trust, pass --insecure", what, e.Address(), lack, cure)
	}
	const open, clear = "has no authentication", "would take passwords in clear"
	var err error
	for _, l := range b.Listeners {
		if !l.Authenticates() {
			err = cmp.Or(err, refuse("listener "+l.Name, l.Endpoint, open, "use SASL_SSL, or SSL with ssl.client.auth=required,"))
		} else if !l.Protocol.UsesTLS() {
			err = cmp.Or(err, refuse("listener "+l.Name, l.Endpoint, clear, "use SASL_SSL"))
		}
	}
	if _, encrypted := b.OperatorTLS(); !b.Authenticates() {
		err = cmp.Or(err, refuse("HTTP", b.HTTP, open, "give the node a listener that authenticates"))
	} else if !encrypted {
		err = cmp.Or(err, refuse("HTTP", b.HTTP, clear, "set ssl.keystore.location"))
	}
	if !b.PeerTLS.Enabled() && !b.network.noPeers {
		err = cmp.Or(err, refuse("replication", b.Replication, open, "set varve.peer.tls.ca.file, or for a node by itself --peer-bind 127.0.0.1,"))
	}
	return err
}

func checkBound(bound []Listener) error {
	for i, l := range bound {
		if l.AdvertisedHost == "" {
			return fmt.Errorf("%s is every interface, so clients need a host to connect to; pass --advertise HOST", l.Address())
		}
		for _, earlier := range bound[:i] {
			if l.Port != 0 && l.Port == earlier.Port && (l.Host == earlier.Host || isWildcard(l.Host) || isWildcard(earlier.Host)) {
				return fmt.Errorf("%s and %s both use port %d; move one of them", earlier.Name, l.Name, l.Port)
			}
		}
	}
	return nil
}

func (b *Broker) resolveListeners() (warnings []string, err error) {
	n := b.network
	if len(n.listeners) > 0 && b.given["varve.kafka.port"] != nil {
		warnings = append(warnings, "varve.kafka.port is ignored, because listeners is set")
	}
	isController := func(name string) bool { return slices.Contains(splitList(strings.ToUpper(n.controllerNames)), name) }
	for _, l := range n.listeners {
		if isController(l.Name) {
			warnings = append(warnings, fmt.Sprintf("listener %s is ignored: nodes talk to each other on the peer ports", l.Name))
			continue
		}
		if l.Host == "" && b.given["varve.bind"] != nil {
			l.Host = n.bind
		}
		l.AdvertisedHost = firstReachable(n.advertise, l.Host)
		b.Listeners = append(b.Listeners, l)
	}
	if len(b.Listeners) == 0 {
		b.Listeners = []Listener{{Name: plaintext, Endpoint: Endpoint{Host: n.bind, Port: n.kafkaPort, AdvertisedHost: firstReachable(n.advertise, n.bind)}}}
	}
	for i, l := range b.Listeners {
		if b.Listeners[i].Protocol, err = n.protocol(l.Name); err != nil {
			return nil, err
		}
	}
	for _, advertised := range n.advertised {
		at := slices.IndexFunc(b.Listeners, func(l Listener) bool { return l.Name == advertised.Name })
		switch {
		case isController(advertised.Name):
		case at < 0:
			return nil, fmt.Errorf("advertised.listeners names %s, which is not in listeners", advertised.Name)
		case advertised.Host != "" && isWildcard(advertised.Host):
			return nil, fmt.Errorf("advertised.listeners gives %s, which nobody can connect to; name this machine", advertised.Host)
		default:
			l := &b.Listeners[at]
			l.AdvertisedHost, l.AdvertisedPort = cmp.Or(advertised.Host, l.AdvertisedHost), advertised.Port
		}
	}
	return warnings, nil
}

// protocol returns a listener's security protocol. One that the map leaves out is judged by its name, so that a
// listener called EXTERNAL_SSL is never opened in the clear by mistake.
func (n network) protocol(listener string) (Protocol, error) {
	switch mapped, ok := n.protocols[listener]; {
	case ok:
		return mapped, nil
	case Protocol(listener).known():
		return Protocol(listener), nil
	case strings.Contains(listener, "SASL"), strings.Contains(listener, "SSL"), strings.Contains(listener, "TLS"), n.anySecure():
		return "", fmt.Errorf("listener %s has no security protocol; add it to listener.security.protocol.map", listener)
	}
	return Plaintext, nil
}

// anySecure reports whether the operator means to secure some listener.
func (n network) anySecure() bool {
	return slices.ContainsFunc(n.listeners, func(l Listener) bool {
		protocol := cmp.Or(n.protocols[l.Name], Protocol(l.Name))
		return protocol.UsesTLS() || protocol.UsesSASL()
	})
}

// ReachableFrom reports whether a client at that address could connect.
func (e Endpoint) ReachableFrom(host string) bool { return !isLoopback(e.Host) || isLoopback(host) }
