package quota

import (
	"context"
	"errors"
	"hash/maphash"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"varve/metadata/model"
)

// Ledger holds what the clients of one node owe. It is safe for concurrent use.
type Ledger struct {
	rules atomic.Pointer[rules]
	seed  maphash.Seed
	// throttled counts the requests that were over each kind of quota, and waited the nanoseconds that they cost.
	throttled, waited [kinds]atomic.Int64

	mu       sync.Mutex
	accounts map[accountKey]account
	sweptAt  time.Time
}

// accountKey has hashes of names, because a client id can be 32 KiB long. A part that is not told apart is 0.
type accountKey struct {
	kind         Kind
	user, client uint64
}

// account is paid off at its rate. The debt is in the kind's units, so that a new rate applies to it at once, and is
// negative for what has been saved up.
type account struct {
	debt, rate float64
	at         time.Time
	// latecomers have been admitted out of turn. They count until lateUntil, when the first of them had its turn.
	latecomers int
	lateUntil  time.Time
}

// NewLedger returns a ledger in which nobody owes anything.
func NewLedger(meter metric.Meter) (*Ledger, error) {
	l := &Ledger{seed: maphash.MakeSeed(), accounts: map[accountKey]account{}}
	label := func(kind Kind) metric.ObserveOption {
		return metric.WithAttributes(attribute.String("quota", kind.String()))
	}
	_, countErr := meter.Int64ObservableCounter("varve.quota.throttled", metric.WithDescription("Requests and connections that were over a quota."),
		metric.WithInt64Callback(func(_ context.Context, o metric.Int64Observer) error {
			for kind := range kinds {
				o.Observe(l.throttled[kind].Load(), label(kind))
			}
			return nil
		}))
	_, timeErr := meter.Float64ObservableCounter("varve.quota.delay", metric.WithUnit("s"), metric.WithDescription("How long they were made to wait."),
		metric.WithFloat64Callback(func(_ context.Context, o metric.Float64Observer) error {
			for kind := range kinds {
				o.Observe(time.Duration(l.waited[kind].Load()).Seconds(), label(kind))
			}
			return nil
		}))
	return l, errors.Join(countErr, timeErr)
}

func (l *Ledger) rulesAt(image *model.Image) *rules {
	r := l.rules.Load()
	if r == nil || r.revision != image.QuotasRevision() {
		r = newRules(image)
		l.rules.Store(r)
	}
	return r
}

func (k Kind) burst() time.Duration {
	return [kinds]time.Duration{byteBurst, byteBurst, byteBurst, requestBurst, producerIDBurst, connectBurst}[k]
}

func (k Kind) maxDebt() time.Duration {
	if k == RequestTime {
		return requestBurst
	}
	return maxThrottle
}

func (a account) debtAt(kind Kind, now time.Time) float64 {
	return max(a.debt-a.rate*now.Sub(a.at).Seconds(), -a.rate*kind.burst().Seconds())
}

// charge adds cost to an account, unless what is owed already takes longer than patience to pay. It returns how long
// that takes, and how long all of it.
func (l *Ledger) charge(key accountKey, rate, cost float64, patience time.Duration) (ahead, all time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, a := l.find(key, rate)
	if ahead = a.timeOwed(); ahead <= patience {
		a.debt = min(a.debt+cost, rate*key.kind.maxDebt().Seconds())
	}
	l.accounts[key] = a
	return ahead, a.timeOwed()
}

// admit returns how long an account's debt takes to pay, if that is above [MaxHold] and it has had its latecomers.
func (l *Ledger) admit(key accountKey, rate float64) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, a := l.find(key, rate)
	ahead := a.timeOwed()
	switch {
	case ahead <= MaxHold:
		return 0
	case a.at.After(a.lateUntil):
		a.latecomers, a.lateUntil = 0, a.at.Add(ahead)
	case a.latecomers >= maxLatecomers:
		return ahead
	}
	a.latecomers++
	l.accounts[key] = a
	return 0
}

func (a account) timeOwed() time.Duration {
	return time.Duration(max(a.debt, 0) / a.rate * float64(time.Second))
}

// find returns an account as it stands now, and the key to store it under. The mutex must be held.
func (l *Ledger) find(key accountKey, rate float64) (accountKey, account) {
	now := time.Now()
	if now.Sub(l.sweptAt) >= sweepInterval {
		l.sweptAt = now
		maps.DeleteFunc(l.accounts, func(key accountKey, a account) bool {
			return a.debtAt(key.kind, now) <= -a.rate*key.kind.burst().Seconds()
		})
	}
	a, known := l.accounts[key]
	if !known && len(l.accounts) >= maxAccounts && key.client != 0 {
		key.client = 1
		a, known = l.accounts[key]
	}
	debt, most := -rate*key.kind.burst().Seconds(), rate*key.kind.maxDebt().Seconds()
	if known {
		debt = min(max(debt, a.debtAt(key.kind, now)), most)
	}
	a.debt, a.rate, a.at = debt, rate, now
	return key, a
}

func (l *Ledger) count(kind Kind, wait time.Duration) {
	l.throttled[kind].Add(1)
	l.waited[kind].Add(int64(wait))
}

// Connect charges a new connection to its address, and says how long it must wait, or that it must be closed.
func (l *Ledger) Connect(image *model.Image, address string) (wait time.Duration, ok bool) {
	rate := l.rulesAt(image).connectionRate(address)
	if rate == 0 {
		return 0, true
	}
	ahead, wait := l.charge(accountKey{kind: connections, client: maphash.String(l.seed, address)}, rate, 1, connectBurst)
	if ahead > connectBurst {
		l.count(connections, 0)
		return 0, false
	}
	if wait > 0 {
		l.count(connections, wait)
	}
	return wait, true
}
