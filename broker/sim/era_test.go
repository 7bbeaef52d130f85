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
