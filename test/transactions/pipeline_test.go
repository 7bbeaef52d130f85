package transactions

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"varve/test/fixture"
	"varve/test/harness"
)

// copier moves records from one topic to another in transactions, as an application does: after a lasting error it
// starts again with a new client.
type copier struct {
	site
	name    string
	options []kgo.Opt
	session *kgo.GroupTransactSession
}

func (c *copier) restart() {
	if c.session != nil {
		c.session.Close()
	}
	session, err := kgo.NewGroupTransactSession(append(c.options, kgo.SeedBrokers(c.Brokers()...), kgo.MetadataMinAge(50*time.Millisecond),
		kgo.TransactionalID(c.name), kgo.ConsumerGroup(c.name), kgo.InstanceID(c.name), kgo.ConsumeTopics(c.name+"-in"),
		kgo.DefaultProduceTopic(c.name+"-out"), kgo.FetchMaxWait(250*time.Millisecond))...)
	require.NoError(c.t, err)
	c.t.Cleanup(session.Close)
	c.session = session
}

// copy makes one transaction of a few records, and calls midway between writing them and ending it. It reports
// whether the last record is now known to be copied.
func (c *copier) copy(ctx context.Context, last string, commit bool, midway func()) bool {
	records := c.session.PollRecords(ctx, 5).Records()
	require.NoError(c.t, ctx.Err())
	err := c.session.Begin()
	for i := 0; i < len(records) && err == nil; i++ {
		err = c.session.ProduceSync(ctx, kgo.SliceRecord(records[i].Value)).FirstErr()
	}
	midway()
	if err == nil {
		commit, err = c.session.End(ctx, kgo.TransactionEndTry(commit))
	}
	if err != nil {
		c.t.Logf("starting again after: %v", err)
		c.restart()
	}
	return err == nil && commit && len(records) > 0 && string(records[len(records)-1].Value) == last
}

func TestCopyIsExactThroughKills(t *testing.T) {
	inBothFlows(newSite(t, 3, nil), func(s site, name string, version2 bool) {
		s.place(name+"-in", nil, 1, 2, 3)
		s.place(name+"-out", nil, 2, 3, 1)
		var want []string
		var input []*kgo.Record
		for i := range 40 {
			want = append(want, fmt.Sprint(i))
			input = append(input, &kgo.Record{Topic: name + "-in", Value: []byte(want[i])})
		}
		require.NoError(s.t, s.client().ProduceSync(fixture.Context(s.t), input...).FirstErr())

		c := &copier{site: s, name: name}
		if !version2 {
			c.options = []kgo.Opt{kgo.MaxVersions(kversion.V3_7_0())}
		}
		c.restart()
		ctx, cancel := context.WithTimeout(s.t.Context(), 3*harness.Patience)
		defer cancel()
		victims := map[int]string{2: transactionsTopic, 5: name + "-out"}
		for round, done := 0, false; !done; round++ {
			done = c.copy(ctx, want[len(want)-1], round%3 != 1, func() {
				if topic, due := victims[round]; due {
					for _, replicated := range []string{transactionsTopic, "__consumer_offsets", name + "-in", name + "-out"} {
						s.leader(replicated, 3)
					}
					s.leader(topic, 3).Kill()
				}
			})
			require.NoError(s.t, s.Start())
		}
		require.Equal(s.t, want, s.committed(name+"-out", 0))
		_, epoch, err := c.session.Client().ProducerID(ctx)
		require.NoError(s.t, err)
		require.Equal(s.t, version2, epoch >= 8, "only version 2 has an epoch for each transaction; it is %d", epoch)
	})
}
