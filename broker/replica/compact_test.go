package replica_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"varve/broker/commitlog/disk/memdisk"
	"varve/broker/replica"
	"varve/metadata/model"
	"varve/wire/batch"
	"varve/wire/kafka"
)

func compacting(more ...string) map[string]string {
	topic := map[string]string{"cleanup.policy": "compact", "segment.bytes": "600", "segment.ms": "1000",
		"min.cleanable.dirty.ratio": "0.0", "delete.retention.ms": "1000"}
	for pair := range slices.Chunk(more, 2) {
		topic[pair[0]] = pair[1]
	}
	return topic
}

// set builds a record, or for "" a tombstone.
func set(key, value string) batch.Batch {
	r := batch.Record{Timestamp: 1e12, Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	return batch.Build(r)
}

func inTransaction(b batch.Batch, sequence int32) batch.Batch {
	b.SetTransaction(1, 0, sequence)
	return b
}

func marker(commit bool, nextSequence int32) batch.Batch {
	return inTransaction(batch.BuildMarker(1, 0, batch.Marker{Commit: commit}, 1e12), nextSequence)
}

func (c *trio) requireEverywhere(want map[string]string, wantMarkers int) {
	c.t.Helper()
	for _, m := range c.running() {
		got, markers := c.read(m.id)
		require.Equal(c.t, want, got, "node %d", m.id)
		require.Equal(c.t, wantMarkers, markers, "node %d", m.id)
	}
}

func TestTombstoneAndMarkerWaitForAReplicaThatIsAwayThroughAChangeOfLeader(t *testing.T) {
	c := newTrio(t, compacting())
	c.commit(set("gone", "old"))
	c.commit(inTransaction(set("aborted", "x"), 0))
	c.kill(3)
	c.commit(set("gone", ""))
	c.commit(marker(false, 1))
	c.commit(set("last", "1"))
	c.rest()
	c.kill(1)
	c.start(1)
	c.rest()
	require.EqualValues(t, 2, c.state().Leader)
	c.requireEverywhere(map[string]string{"gone": "", "last": "1"}, 1)

	c.start(3)
	c.rest()
	c.requireEverywhere(map[string]string{"last": "1"}, 0)
}

func TestReplicaThatWasDroppedWhileAwayDoesNotBringBackAKey(t *testing.T) {
	c := newTrio(t, compacting())
	c.commit(set("gone", "old"))
	c.kill(3)
	c.apply(model.Reassign(c.Image(), orders, []kafka.NodeID{1, 2}))
	c.work()
	c.commit(set("gone", ""))
	c.commit(set("last", "1"))
	c.rest()
	c.requireEverywhere(map[string]string{"last": "1"}, 0)

	c.apply(model.Reassign(c.Image(), orders, []kafka.NodeID{1, 2, 3}))
	c.start(3)
	c.rest()
	c.requireEverywhere(map[string]string{"last": "1"}, 0)
}

// A new replica holds a committed record without its marker, while the record is displaced and the marker expires.
func TestCopyThatIsInsideATransactionGetsToItsEnd(t *testing.T) {
	for _, changeLeader := range []bool{false, true} {
		c := newTrio(t, compacting())
		c.commit(inTransaction(set("key", "1"), 0))
		c.commit(marker(true, 1))
		c.commit(set("other", "1"))
		c.rest()
		c.kill(3)
		c.members[3].disk = memdisk.New()
		c.start(3)
		c.copyOneBatch(3)
		c.commit(set("key", "2"))
		for range 5 {
			c.commit(set("other", "2"))
			c.tick(1, 2)
		}
		if changeLeader {
			c.kill(1)
		}
		c.rest()
		c.commit(set("other", "3"))
		c.rest()
		c.requireEverywhere(map[string]string{"key": "2", "other": "3"}, 0)
	}
}

func TestReplicasAgreeWhateverTheOrderOfCopyingCompactingAndFailing(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c, random := newTrio(t, compacting()), rand.New(rand.NewPCG(seed, 0))
			want, pending, sequence := map[string]string{}, map[string]string{}, int32(0)
			end := func(commit bool) {
				if c.commit(marker(commit, sequence)); commit {
					maps.Copy(want, pending)
				}
				clear(pending)
			}
			for step := range 200 {
				id, key, value := kafka.NodeID(1+random.IntN(3)), fmt.Sprint(random.IntN(8)), []string{"", fmt.Sprint(step)}[random.IntN(2)]
				switch m, n := c.members[id], random.IntN(20); {
				case n < 3:
					c.commit(set(key, value))
					want[key] = value
					delete(pending, key)
				case n < 5:
					c.commit(inTransaction(set(key, value), sequence))
					pending[key], sequence = value, sequence+1
				case n < 7 && len(pending) > 0:
					end(random.IntN(2) == 0)
				case n < 14:
					c.tick(id)
				case n < 18:
					c.copy(id, 1+random.Int64N(300))
				case m.set == nil:
					c.start(id)
				case len(model.Without(c.state().ISR, id)) > 0 && n == 19:
					if c.kill(id); random.IntN(2) == 0 {
						m.disk = memdisk.New()
					}
				}
			}
			end(true)
			c.commit(set("last", "1"))
			for _, m := range c.members[1:] {
				if m.set == nil {
					c.start(m.id)
				}
			}
			c.rest()
			want["last"] = "1"
			maps.DeleteFunc(want, func(_, value string) bool { return value == "" })
			for id := kafka.NodeID(1); id <= 3; id++ {
				got, _ := c.read(id)
				require.Equal(t, want, got, "node %d", id)
			}
		})
	}
}

func TestFollowerTakesAGapOnlyWhereItsLeaderHasCompacted(t *testing.T) {
	c := newTrio(t, compacting())
	follower, b := c.replica(2), set("key", "1")
	at, _ := follower.Position(1)
	b.Place(5, at.LeaderEpoch)
	answer := replica.Answer{Records: b}
	for _, answer.Compacted.Thinned = range []kafka.Offset{0, 5} {
		_, err := follower.Absorb(at, answer)
		require.ErrorContains(t, err, "the leader sent offset 5")
	}
	answer.Compacted.Thinned = 6
	for range 2 { // the first only stores how far the log is thinned
		_, err := follower.Absorb(at, answer)
		require.NoError(t, err)
	}
	at, _ = follower.Position(1)
	_, err := follower.Absorb(at, answer)
	require.ErrorContains(t, err, "to follow offset 6")
}

func TestUncleanLeaderInTheMiddleOfACopyCompactsWhatItWrites(t *testing.T) {
	c := newTrio(t, compacting())
	for i := range 10 {
		c.commit(set(fmt.Sprint(i), "1"))
	}
	c.rest()
	c.kill(3)
	c.members[3].disk = memdisk.New()
	c.start(3)
	c.copyOneBatch(3)
	c.kill(2)
	c.kill(1)
	draft := c.state().Edit()
	draft.ElectAtRisk(3, model.RiskUnclean, c.now)
	c.apply(draft.Txn(c.Image()), nil)
	c.work()
	c.commit(set("0", ""))
	c.commit(set("last", "1"))
	c.start(1)
	c.start(2)
	c.rest()
	c.requireEverywhere(map[string]string{"last": "1"}, 0)
}

// compactedAfter writes one key again and again, and returns how long it takes until some of that is removed.
func compactedAfter(t *testing.T, distinct int, topic map[string]string) time.Duration {
	n := newNode(t, topic)
	n.settings.CleanerBackoff = time.Second
	require.NoError(t, n.start())
	write := func(key string) {
		_, err := n.write(batch.Build(batch.Record{Timestamp: n.now.UnixMilli(), Key: []byte(key), Value: []byte("v")}), true)
		require.NoError(t, err)
	}
	for i := range distinct {
		write(fmt.Sprint(i))
	}
	n.pass(time.Minute)
	n.pass(time.Minute)
	for range 5 {
		write("again")
	}
	began, size := n.now, n.partition().Status().LocalBytes
	for n.partition().Status().LocalBytes == size && n.now.Sub(began) < time.Minute {
		n.pass(time.Second)
	}
	return n.now.Sub(began)
}

func TestSettingsDecideWhenALogIsCompacted(t *testing.T) {
	const never = time.Minute
	for _, c := range []struct {
		clean    int
		settings []string
		want     time.Duration
	}{
		{0, nil, 2 * time.Second},
		{0, []string{"cleanup.policy", "delete", "remote.storage.enable", "false"}, never},
		{0, []string{"segment.ms", "600000"}, never},
		{0, []string{"segment.ms", "600000", "max.compaction.lag.ms", "10000"}, 11 * time.Second},
		{0, []string{"min.compaction.lag.ms", "20000"}, 20 * time.Second},
		{4, []string{"min.cleanable.dirty.ratio", "0.5"}, 2 * time.Second},
		{6, []string{"min.cleanable.dirty.ratio", "0.5"}, never},
		{6, []string{"min.cleanable.dirty.ratio", "0.5", "max.compaction.lag.ms", "30000"}, 30 * time.Second},
	} {
		require.InDelta(t, c.want, compactedAfter(t, c.clean, compacting(c.settings...)), float64(time.Second), "%v", c)
	}
}

func TestMergingDoesNotKeepRecordsPastTheirRetention(t *testing.T) {
	n := newNode(t, compacting("cleanup.policy", "compact,delete", "retention.ms", "80000", "segment.bytes", "100000"))
	n.settings.CleanerBackoff = time.Second
	require.NoError(t, n.start())
	for i := range 150 {
		_, err := n.write(batch.Build(batch.Record{Timestamp: n.now.UnixMilli(), Key: fmt.Append(nil, i), Value: []byte("v")}), true)
		require.NoError(t, err)
		n.pass(time.Second)
	}
	require.InDelta(t, 85, len(n.values()), 6)
}

func TestTopicThatIsNoLongerCompactedIsArchivedWithItsGaps(t *testing.T) {
	n := newNode(t, compacting())
	n.settings.CleanerBackoff = time.Second
	require.NoError(t, n.start())
	for i := range 30 {
		_, err := n.write(set("key", fmt.Sprint(i)), true)
		require.NoError(t, err)
	}
	for range 3 {
		n.pass(time.Second)
	}
	n.apply(model.SetTopicConfig(n.Image().TopicByID(orders.Topic), map[string]string{"local.retention.ms": "1"}))
	for range 3 {
		n.pass(time.Second)
	}
	status := n.partition().Status()
	require.Equal(t, []kafka.Offset{0, 30, 30}, []kafka.Offset{status.Start, status.LocalStart, status.Archived})
	var offsets []kafka.Offset
	for next := kafka.Offset(0); next < 30; {
		fetched, err := n.fetch(next)
		require.NoError(t, err)
		require.Greater(t, fetched.Next, next)
		data, err := fetched.Bytes()
		fetched.Release()
		require.NoError(t, err)
		for next = fetched.Next; len(data) > 0; data = data[batch.Batch(data).Size():] {
			if b := batch.Batch(data); b.Count() > 0 {
				offsets = append(offsets, b.Start())
			}
		}
	}
	require.Equal(t, []kafka.Offset{29}, offsets)
}
