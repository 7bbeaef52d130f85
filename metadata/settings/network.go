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

const plaintext = "PLAINTEXT"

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

// Listener is an endpoint for Kafka clients. They are told each broker's endpoint of the same name.
type Listener struct {
	Name string
	Endpoint
}

// network holds the address settings as they were given.
type network struct {
	bind, advertise, peerBind, peerAdvertise string
	insecure                                 bool
	kafkaPort                                int
	listeners, advertised                    []Listener
	protocols                                map[string]string
	controllerNames                          string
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
func (b *Broker) resolveNetwork() ([]string, error) {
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
		bound = append(bound, Listener{own.name, *own.endpoint})
	}
	return warnings, n.checkBound(bound)
}

func (n network) checkBound(bound []Listener) error {
	for i, l := range bound {
		if !isLoopback(l.Host) && !n.insecure {
			return fmt.Errorf("%s is beyond loopback and has no authentication; on a network that you trust, pass --insecure", l.Address())
		}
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
	listeners := n.listeners
	if len(listeners) == 0 {
		listeners = []Listener{{plaintext, Endpoint{Host: n.bind, Port: n.kafkaPort}}}
	} else if b.given["varve.kafka.port"] != nil {
		warnings = append(warnings, "varve.kafka.port is ignored, because listeners is set")
	}
	for _, l := range slices.Concat(listeners, n.advertised) {
		if protocol := n.protocol(l.Name); protocol != plaintext {
			return nil, fmt.Errorf("listener %s asks for %s, but Varve has only PLAINTEXT listeners; remove it, or put a TLS proxy in front", l.Name, protocol)
		}
	}
	isController := func(name string) bool { return slices.Contains(splitList(strings.ToUpper(n.controllerNames)), name) }
	for _, l := range listeners {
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
		b.Listeners = []Listener{{plaintext, Endpoint{Host: n.bind, Port: n.kafkaPort, AdvertisedHost: firstReachable(n.advertise, n.bind)}}}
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
func (n network) protocol(listener string) string {
	if protocol, ok := n.protocols[listener]; ok {
		return protocol
	}
	for _, secure := range []string{"SASL", "SSL", "TLS"} {
		if strings.Contains(listener, secure) {
			return secure
		}
	}
	return plaintext
}
