package main

import (
	"context"
	"crypto/tls"
	"slices"

	"varve/test/harness"
)

// tlsListener is a second listener of a single node.
type tlsListener struct {
	security      *harness.Security
	host, address string
}

func newTLSListener(security *harness.Security) (*tlsListener, error) {
	address, err := harness.NewAddress()
	// Kafka refuses two listeners with one port number, even on different hosts.
	return &tlsListener{security, address.Host, address.At(address.HTTP)}, err
}

// settings name a certificate that is good for the listener and for other hosts.
func (t *tlsListener) settings(hosts ...string) (harness.Settings, error) {
	certificate, err := t.security.Authority.Issue(harness.Identity{Name: t.host, Hosts: append(hosts, t.host)})
	return harness.Settings{"ssl.keystore.type": "PEM", "ssl.keystore.location": certificate.Keystore}, err
}

func (t *tlsListener) addToVarve(node *harness.Node) (err error) {
	node.Security = t.security
	node.Settings, err = t.settings(node.Address.Host) // where it serves HTTPS
	node.Settings["listeners"] = "PLAINTEXT://" + node.Broker() + ",SSL://" + t.address
	return err
}

func (t *tlsListener) addToKafka(options *harness.KafkaOptions) error {
	settings, err := t.settings()
	settings["listener.security.protocol.map"] = "PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT"
	options.Listener, options.Settings = "SSL://"+t.address, merged(options.Settings, settings)
	return err
}

// measureTLS sends the large batches over plaintext and over TLS 1.3 with AES-128-GCM, the client's first choice.
func measureTLS(ctx context.Context, l *lab, p *pair) ([]row, error) {
	load := l.load.load(l.load.bytes() / 2)
	passes, err := alternate(ctx, l.warmUps(), l.rounds, p.varve.overTLS().playing(load), p.kafka.overTLS().playing(load),
		p.varve.party().playing(load), p.kafka.party().playing(load))
	if err != nil {
		return nil, err
	}
	added := make([][]float64, 2)
	for who := range added {
		for round, secured := range passes[who] {
			added[who] = append(added[who], secured.cpu()-passes[2+who][round].cpu())
		}
	}
	return slices.Concat(
		versus("TLS: produce, then consume", mibPerSecond, passes, pass.rate, target{}),
		versus("TLS: CPU in and out", perGiB, passes, pass.cpu, target{}),
		versus("TLS: CPU beyond plaintext", perGiB, added, func(cpu float64) float64 { return cpu }, target{})), nil
}

// overTLS is [contender.party] with the records going through the TLS listener.
func (c *contender) overTLS() party {
	config := c.tls.security.ClientTLS()
	config.ServerName = c.tls.host
	return party{c.pids(), c.dir, func(ctx context.Context, load *load) (round, error) {
		t, err := c.createTopic(ctx, load, nil)
		if err != nil {
			return nil, err
		}
		t.dial = func(string) (*link, error) {
			socket, err := dial(c.tls.address)
			return newLink(tls.Client(socket.Conn, config)), err
		}
		return topicRound{t, c}, nil
	}}
}
