//go:build outside

package apps

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// As in testdata/shop/Shop.java.
const (
	paymentWindow = 30 * time.Second
	countWindow   = 10 * time.Minute
)

// ledger makes up the shop's input, and works out what the shop must make of it.
type ledger struct {
	random *rand.Rand
	opened time.Time // every order is placed in the hour from here
	orders int
	unpaid []order

	sold   int
	sales  map[string]int      // how often each "ORDER CUSTOMER CENTS" is in the topic sales
	counts map[string][]string // every value of each key of the topic counts
	totals map[string]total    // by customer
}

type order struct {
	id, customer string
	placed       time.Time
}

// total sums up the records of one key of the topic totals, whose order depends on how partitions interleave.
type total struct {
	updates int
	last    int
}

func newLedger(seed uint64) *ledger {
	return &ledger{
		random: rand.New(rand.NewPCG(seed, 0)), opened: time.Now().Truncate(time.Hour).Add(-2 * time.Hour),
		sales: map[string]int{}, counts: map[string][]string{}, totals: map[string]total{},
	}
}

// trade returns new orders and the payments of two in three. The rest wait for [ledger.settle].
func (l *ledger) trade(orders int) (records []*kgo.Record) {
	for range orders {
		l.orders++
		o := order{fmt.Sprint("order-", l.orders), fmt.Sprint("customer-", l.random.IntN(20)), l.opened.Add(l.upTo(time.Hour))}
		records = append(records, &kgo.Record{Topic: "orders", Key: []byte(o.id), Value: []byte(o.customer), Timestamp: o.placed})
		if l.orders%3 == 0 {
			l.unpaid = append(l.unpaid, o)
		} else {
			records = append(records, l.pay(o)...)
		}
	}
	return records
}

// settle returns the payments of all orders that still wait. Only a shop that remembers those can join them.
func (l *ledger) settle() (records []*kgo.Record) {
	for _, o := range l.unpaid {
		records = append(records, l.pay(o)...)
	}
	l.unpaid = nil
	return records
}

// pay returns up to three payments, of which about one in four comes too early or too late to count.
func (l *ledger) pay(o order) (records []*kgo.Record) {
	for range l.random.IntN(4) {
		delay, cents := l.upTo(80*time.Second)-40*time.Second, 1+l.random.IntN(10_000)
		records = append(records, &kgo.Record{Topic: "payments", Key: []byte(o.id), Value: fmt.Append(nil, cents), Timestamp: o.placed.Add(delay)})
		if delay.Abs() > paymentWindow {
			continue
		}
		l.sold++
		l.sales[fmt.Sprintf("%s %s %d", o.id, o.customer, cents)]++
		window := fmt.Sprintf("%s@%d", o.customer, o.placed.Add(max(delay, 0)).Truncate(countWindow).UnixMilli())
		l.counts[window] = append(l.counts[window], strconv.Itoa(len(l.counts[window])+1))
		l.totals[o.customer] = total{l.totals[o.customer].updates + 1, l.totals[o.customer].last + cents}
	}
	return records
}

func (l *ledger) upTo(limit time.Duration) time.Duration {
	return time.Duration(l.random.Int64N(limit.Milliseconds())) * time.Millisecond
}
