package quota

import (
	"hash/maphash"
	"time"

	"varve/metadata/model"
)

// Client is one connection's view of a [Ledger]. It belongs to one goroutine. The zero value has no quota.
type Client struct {
	ledger   *Ledger
	rules    *rules
	user, id string
	shares   [kinds]share
	// booked is what a throttled connection has been charged in advance, which holds a turn for its next request.
	// Connections that share a quota would otherwise each be one request ahead of it.
	booked [kinds]float64
}

// Identify finds the quotas of a user and client id. It costs a few comparisons unless one of them or a quota has changed.
func (l *Ledger) Identify(c *Client, image *model.Image, user, clientID string) {
	if c.Current(image) && c.user == user && c.id == clientID {
		return
	}
	c.ledger, c.rules, c.user, c.id = l, l.rulesAt(image), user, clientID
	c.shares, c.booked = c.rules.shares(user, clientID), [kinds]float64{}
}

// Current reports whether the client's quotas are those of the image.
func (c *Client) Current(image *model.Image) bool {
	return c.rules != nil && c.rules.revision == image.QuotasRevision()
}

// Rate returns the client's quota in units a second, or 0 if it has none.
func (c *Client) Rate(kind Kind) float64 { return c.shares[kind].rate }

// Sharers names those with whom the client shares a quota. A part that they need not have in common is empty.
func (c *Client) Sharers(kind Kind) (user, clientID string) {
	if c.shares[kind].byUser {
		user = c.user
	}
	if c.shares[kind].byClient {
		clientID = c.id
	}
	return user, clientID
}

// Verdict is what a request costs its connection in time. Both count from now.
type Verdict struct {
	// Hold is how long the request must wait for those before it. A connection that has sat out its last Throttle has
	// come at its turn, so this falls on new ones, which could otherwise each have a request for nothing.
	Hold time.Duration
	// Throttle is how long the connection must not be read from.
	Throttle time.Duration
}

// And returns the verdict on a request that has earned both.
func (v Verdict) And(other Verdict) Verdict {
	return Verdict{max(v.Hold, other.Hold), max(v.Throttle, other.Throttle)}
}

// Charge adds to what the client owes, if it has a quota of that kind.
func (c *Client) Charge(kind Kind, cost float64) Verdict {
	if c.shares[kind].rate == 0 || cost <= 0 {
		return Verdict{}
	}
	return c.charge(kind, c.shares[kind], cost)
}

// Admit comes before the Charge for a request that can be turned away. It returns 0, or how long the connection must
// not be read from after the request has been answered with nothing, and not charged. Holding every new connection
// for [MaxHold] and then serving it would let a crowd of them have any rate.
func (c *Client) Admit(kind Kind) time.Duration { return c.admit(kind, c.shares[kind]) }

func (c *Client) admit(kind Kind, s share) time.Duration {
	if s.rate == 0 || c.booked[kind] > 0 {
		return 0
	}
	wait := c.ledger.admit(c.key(kind, s), s.rate)
	if wait > 0 {
		c.ledger.count(kind, wait)
	}
	return wait
}

// ChargeProducerID admits and counts one of the producer ids of which the client's user may have rate a second.
func (c *Client) ChargeProducerID(rate int) (_ Verdict, admitted bool) {
	s := share{rate: float64(rate), byUser: true}
	if wait := c.admit(ProducerIDs, s); wait > 0 {
		return Verdict{Throttle: wait}, false
	}
	return c.charge(ProducerIDs, s, 1), true
}

func (c *Client) key(kind Kind, s share) accountKey {
	key := accountKey{kind: kind}
	if s.byUser {
		key.user = maphash.String(c.ledger.seed, c.user)
	}
	if s.byClient {
		key.client = maphash.String(c.ledger.seed, c.id)
	}
	return key
}

func (c *Client) charge(kind Kind, s share, cost float64) (v Verdict) {
	key := c.key(kind, s)
	ahead, all := c.ledger.charge(key, s.rate, cost-c.booked[kind], maxThrottle)
	if c.booked[kind] == 0 {
		v.Hold = min(ahead, MaxHold)
	}
	switch c.booked[kind] = 0; {
	case all == 0:
		return v
	case kind == RequestTime:
		v = Verdict{Throttle: min(all, maxRequestThrottle)}
	default:
		c.booked[kind] = cost
		v.Throttle, _ = c.ledger.charge(key, s.rate, cost, maxThrottle)
	}
	c.ledger.count(kind, v.Throttle)
	return v
}
