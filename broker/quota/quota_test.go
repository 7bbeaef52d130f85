package quota

import (
	"fmt"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"varve/metadata/model"
)

const mib = 1 << 20

func named(name string) model.QuotaName { return model.QuotaName{Named: true, Name: name} }

func limit(entity model.QuotaEntity, kind Kind, value float64) model.Quota {
	return model.Quota{Entity: entity, Values: map[string]float64{kind.String(): value}}
}

// setUp returns a ledger, and a way to change the quotas that gives the new image.
func setUp(t *testing.T) (*Ledger, func(...model.Quota) *model.Image) {
	ledger, err := NewLedger(noop.Meter{})
	require.NoError(t, err)
	store := model.NewMemory()
	return ledger, func(quotas ...model.Quota) *model.Image {
		txn, err := model.SetQuotas(store.Image(), quotas...)
		require.NoError(t, err)
		_, err = store.Commit(txn)
		require.NoError(t, err)
		return store.Image()
	}
}

func TestKafkasPrecedence(t *testing.T) {
	ledger, set := setUp(t)
	alice, app, others := named("alice"), named("app"), model.QuotaName{Default: true}
	rising := []model.QuotaEntity{
		{ClientID: others}, {ClientID: app}, {User: others}, {User: others, ClientID: others}, {User: others, ClientID: app},
		{User: alice}, {User: alice, ClientID: others}, {User: alice, ClientID: app},
	}
	set(limit(model.QuotaEntity{User: named("bob")}, Produce, 99))
	var client Client
	for i, entity := range rising {
		quota := limit(entity, Produce, float64(i+1))
		if i == 0 {
			quota.Values[RequestTime.String()] = 50
		}
		ledger.Identify(&client, set(quota), "alice", "app")
		require.Equal(t, []float64{float64(i + 1), 0.5, 0}, []float64{client.Rate(Produce), client.Rate(RequestTime), client.Rate(Fetch)})
		user, id := client.Sharers(Produce)
		require.Equal(t, []bool{entity.User != model.QuotaName{}, entity.ClientID != model.QuotaName{}}, []bool{user == "alice", id == "app"})
	}
}

func TestEveryTenSecondsCarryTheRate(t *testing.T) {
	for _, connections := range []int{1, 4, 20} {
		for _, reconnects := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				ledger, set := setUp(t)
				image, began := set(limit(model.QuotaEntity{User: named("alice")}, Produce, 5*mib)), time.Now()
				var windows [4]atomic.Int64
				var senders sync.WaitGroup
				for i := range connections {
					senders.Go(func() {
						for client := new(Client); time.Since(began) < 30*time.Second; {
							ledger.Identify(client, image, "alice", strconv.Itoa(i))
							verdict := client.Charge(Produce, mib)
							time.Sleep(verdict.Hold)
							windows[time.Since(began)/(10*time.Second)].Add(1)
							if reconnects {
								client = new(Client)
							} else {
								time.Sleep(verdict.Throttle - verdict.Hold)
							}
						}
					})
				}
				senders.Wait()
				for i := range 3 {
					require.LessOrEqual(t, windows[i].Load(), int64(54), "window %d of %d connections, reconnecting: %v", i, connections, reconnects)
					require.True(t, reconnects || windows[i].Load() >= 48, "window %d of %d connections", i, connections)
				}
			})
		}
	}
}

func TestARaisedQuotaAppliesToWhatIsOwed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, set := setUp(t)
		entity := model.QuotaEntity{ClientID: named("app")}
		var client Client
		ledger.Identify(&client, set(limit(entity, Fetch, 1000)), "alice", "app")
		require.Equal(t, 100*time.Second, client.Charge(Fetch, 100_500).Throttle)
		ledger.Identify(&client, set(limit(entity, Fetch, 201_500)), "alice", "app")
		require.Equal(t, time.Second, client.Charge(Fetch, 1000).Throttle)
		require.Equal(t, maxThrottle, client.Charge(Fetch, 1e15).Throttle)
	})
}

func TestInventedClientIDsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, set := setUp(t)
		image := set(limit(model.QuotaEntity{ClientID: model.QuotaName{Default: true}}, Produce, 1000))
		var client Client
		var last Verdict
		for i := range maxAccounts + 100 {
			ledger.Identify(&client, image, "alice", strconv.Itoa(i))
			last = client.Charge(Produce, 100)
		}
		require.Len(t, ledger.accounts, maxAccounts+1)
		require.Greater(t, last.Throttle, 9*time.Second)
		time.Sleep(time.Minute)
		client.Charge(Produce, 1)
		require.Len(t, ledger.accounts, 1)
	})
}

func TestChargingAllocatesNothing(t *testing.T) {
	ledger, set := setUp(t)
	image := set(limit(model.QuotaEntity{User: named("alice")}, Produce, mib))
	var client Client
	require.Zero(t, testing.AllocsPerRun(100, func() {
		ledger.Identify(&client, image, "alice", "app")
		client.Charge(Produce, 100)
		client.Charge(Fetch, 100)
	}))
}

func TestAnAddressThatConnectsTooFastWaitsAndIsThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, set := setUp(t)
		image := set(limit(model.QuotaEntity{IP: named("::ffff:10.0.0.1")}, connections, 2))
		var outcomes []string
		for range 6 {
			outcomes = append(outcomes, fmt.Sprint(ledger.Connect(image, "10.0.0.1")))
		}
		require.Equal(t, []string{"0s true", "0s true", "500ms true", "1s true", "1.5s true", "0s false"}, outcomes)
		require.Equal(t, "0s true", fmt.Sprint(ledger.Connect(image, "10.0.0.2")))
	})
}

func TestStrangersMakeWay(t *testing.T) {
	seats := NewSeats(math.MaxInt64, 8)
	var evicted []string
	take := func(name, host string) (*Seat, error) {
		return seats.Take(host, 100, 2, func() { evicted = append(evicted, name) })
	}
	must := func(seat *Seat, err error) *Seat {
		require.NoError(t, err)
		return seat
	}
	a, b, c := must(take("a", "one")), must(take("b", "two")), must(take("c", "two"))
	d := must(take("d", "two"))
	require.Equal(t, []string{"b"}, evicted)
	b.Leave()
	require.NoError(t, c.LogIn("alice", 1))
	require.ErrorContains(t, d.LogIn("alice", 1), "varve.max.connections.per.user")
	require.NoError(t, d.LogIn("bob", 1))
	_, err := take("e", "two")
	require.ErrorContains(t, err, "max.connections.per.ip")

	f, g := must(take("f", "three")), must(take("g", "three"))
	require.Equal(t, []string{"b", "a"}, evicted)
	require.NoError(t, f.LogIn("carol", 2))
	require.NoError(t, g.LogIn("carol", 2))
	_, err = take("h", "four")
	require.ErrorContains(t, err, "the 4 connections that its limits on memory and open files allow")
	for _, seat := range []*Seat{a, c, d, f, g} {
		seat.Leave()
	}
	require.Zero(t, int(seats.Taken())+len(seats.byHost)+len(seats.byUser))
}

func TestACrowdOfNewConnectionsGetsTheRateAndAFewAreNeverRefused(t *testing.T) {
	const rate, lasting = mib / 10, time.Hour // so each request is ten seconds of the quota
	for _, connections := range []int{maxLatecomers, 500} {
		synctest.Test(t, func(t *testing.T) {
			ledger, set := setUp(t)
			image, began := set(limit(model.QuotaEntity{User: named("alice")}, Produce, rate)), time.Now()
			var served, refused atomic.Int64
			var turn sync.Mutex
			var senders sync.WaitGroup
			for range connections {
				senders.Go(func() {
					for client := new(Client); time.Since(began) < lasting; {
						ledger.Identify(client, image, "alice", "app")
						turn.Lock()
						verdict := Verdict{Hold: MaxHold, Throttle: client.Admit(Produce)}
						if verdict.Throttle > 0 {
							refused.Add(1)
						} else {
							verdict = client.Charge(Produce, mib)
							served.Add(1)
						}
						turn.Unlock()
						if connections > maxLatecomers {
							client, verdict.Throttle = new(Client), verdict.Hold
						}
						time.Sleep(verdict.Throttle)
					}
				})
			}
			senders.Wait()
			require.Less(t, served.Load()*mib, int64(rate*lasting.Seconds()*1.1))
			require.Equal(t, connections > maxLatecomers, refused.Load() > 0)
		})
	}
}
