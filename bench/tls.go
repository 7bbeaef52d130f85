package main

import (
	"context"
	"crypto/tls"
	"net"
	"slices"

	"varve/test/harness"
)

// tlsListener is a second listener of a single node. A nil one is none.
type tlsListener struct{ address, keystore string }

// entry is for the setting listeners.
func (t *tlsListener) entry() string {
	if t == nil {
		return ""
	}
	return "SSL://" + t.address
}

func (t *tlsListener) settings() harness.Settings {
	if t == nil {
		return harness.Settings{}
	}
	return harness.Settings{"ssl.keystore.type": "PEM", "ssl.keystore.location": t.keystore}
}

// measureTLS sends the large batches over plaintext and over TLS 1.3 with AES-128-GCM, the client's first choice.
func measureTLS(ctx context.Context, l *lab, p *pair) ([]row, error) {
	load := l.load.shape.load(l.load.bytes() / 2)
	trust := p.authority.ClientTLS()
	passes, err := alternate(ctx, l.warmUps(), l.rounds, p.varve.overTLS(trust).playing(load), p.kafka.overTLS(trust).playing(load),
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
func (c *contender) overTLS(trust *tls.Config) party {
	config := trust.Clone()
	config.ServerName, _, _ = net.SplitHostPort(c.tls.address)
	return party{c.pids(), func(ctx context.Context, load *load) (round, error) {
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
