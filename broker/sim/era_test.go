package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/wire/kafka"
)

// The planted faults do not lead to every kind of bad history, so these are written by hand.
func TestEachBadHistoryIsNamed(t *testing.T) {
	first, second, refused := value{1, 1}, value{1, 2}, value{1, 3}
	show := func(e *era, values ...value) {
		for offset, v := range values {
			e.witness("n1", kafka.Offset(offset), fact{value: v})
		}
	}
	for name, c := range map[string]struct {
		want    Check
		history func(*era)
	}{
		"one record twice":       {Duplicated, func(e *era) { show(e, first, first) }},
		"records swapped":        {Reordered, func(e *era) { show(e, second, first) }},
		"a refused write":        {Phantom, func(e *era) { show(e, refused) }},
		"a read before a commit": {Phantom, func(e *era) { e.witness("n1", e.committed, fact{value: first}) }},
		"a start without cause":  {Lost, func(e *era) { e.checkStart("n1", 1) }},
		"two records at one offset": {Forked, func(e *era) {
			show(e, first)
			show(e, second)
		}},
		"two epochs at one offset": {Forked, func(e *era) {
			show(e, first)
			e.witness("n2", 0, fact{value: first, epoch: 1})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{Result: new(Result), scheduler: new(scheduler)}
			keepAll := settings.Topic{RetentionMs: settings.Unlimited, RetentionBytes: settings.Unlimited}
			e := newLedger(w, new(model.Partition), keepAll).present()
			e.offered([]value{first, second}, 0)
			e.committed = 2
			c.history(e)
			e.checkOrder()
			require.NotNil(t, w.Violation)
			require.Equal(t, c.want, w.Violation.Check)
		})
	}
}

func TestRetentionGoesByTheRecordsThatCompactionMayHaveLeft(t *testing.T) {
	find := func(key byte, tombstone bool) value {
		v := value{producer: 1}
		for v.key() != key || v.isTombstone() != tombstone {
			v.serial++
		}
		return v
	}
	a, b, c, deletion := find(0, false), find(1, false), find(2, false), find(1, true)
	const old, young, fresh = 1001, 1000, 0
	type record struct {
		value
		age int64
	}
	for name, h := range map[string]struct {
		compact, want bool
		// The start moves to the last of the records.
		records []record
	}{
		"a displaced record after an old one":      {true, true, []record{{a, old}, {b, young}, {b, young}}},
		"a purged tombstone after an old record":   {true, true, []record{{a, old}, {deletion, young}, {c, young}}},
		"a topic that is not compacted":            {false, false, []record{{a, old}, {b, young}, {b, young}}},
		"the latest record of a key":               {true, false, []record{{a, old}, {b, young}, {c, young}}},
		"a tombstone before its time":              {true, false, []record{{a, old}, {deletion, fresh}, {c, fresh}}},
		"a latest record before a displaced one":   {true, false, []record{{a, old}, {c, young}, {b, young}, {b, young}}},
		"displaced records and no old one to date": {true, false, []record{{b, young}, {b, young}}},
	} {
		t.Run(name, func(t *testing.T) {
			w := &world{Result: new(Result), scheduler: new(scheduler)}
			topic := settings.Topic{Compact: h.compact, RetentionMs: young, RetentionBytes: settings.Unlimited, DeleteRetentionMs: young}
			e := newLedger(w, new(model.Partition), topic).present()
			for _, r := range h.records {
				e.facts = append(e.facts, fact{value: r.value, timestamp: w.clock().UnixMilli() - r.age})
			}
			e.committed = kafka.Offset(len(e.facts))
			require.Equal(t, h.want, e.expired(e.committed-1))
		})
	}
}
