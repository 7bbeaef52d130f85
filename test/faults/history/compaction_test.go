package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// compacted has a key that is overwritten (1, 4), one that is deleted (2, 5), and one with an aborted update (3, 6).
// Each value is sent at ten times its number. One replica compacts later than another, and a slow consumer gets a
// deleted value and misses its tombstone.
func compacted() *History {
	table := Partition{Topic: "table"}
	h := &History{Compacted: map[string]time.Duration{"table": 100}}
	for i, key := range []string{"a", "b", "c", "a", "b", "c", "d"} {
		n := int64(i + 1)
		h.Sends = append(h.Sends, Send{Partition: table, Value: Value(n), Began: time.Duration(10 * n), Outcome: Succeeded, Offset: n, Key: key})
	}
	sendOf(h, 5).Tombstone, sendOf(h, 6).Transaction = true, &Transaction{Outcome: Failed}
	h.Passes = []*Pass{
		read(Pass{Partition: table}, Span{0, 35}, 1, 2, 3),
		read(Pass{Partition: table}, Span{70, 80}, 3, 4, 5, 7),
		read(Pass{Partition: table}, Span{90, 100}, 1, 2, 3, 4, 5, 6, 7),
		read(Pass{Partition: table}, Span{90, 200}, 2, 3, 4, 7),
		read(Pass{Partition: table, Committed: true, Final: true}, Span{300, 310}, 3, 4, 7),
	}
	return h
}

func TestSoundCompactionHasNoAnomalyAndIsCounted(t *testing.T) {
	require.Equal(t, Report{Displaced: map[string]int{"table": 2}, Purged: map[string]int{"table": 1}}, Check(compacted()))
}

func TestEachPlantedAnomalyOfCompactionIsCaught(t *testing.T) {
	requireCaught(t, compacted, map[string]planted{
		"a record goes before its successor is sent": {reread(0, 2, 3), []Kind{LostKey}},
		"an aborted record displaces another":        {reread(2, 4, 5, 6, 7), []Kind{LostKey}},
		"a live key is lost":                         {reread(4, 3, 7), []Kind{LostKey, Lost}},
		"an old value takes the latest's place":      {reread(4, 1, 3, 7), []Kind{LostKey, Lost}},
		"the last record is lost":                    {reread(4, 3, 4), []Kind{Unseen}},
		"a tombstone goes at once":                   {reread(2, 3, 4, 7), []Kind{EarlyPurge}},
		"a value outlasts its tombstone":             {reread(4, 2, 3, 4, 7), []Kind{Resurrection}},
		"a replica has a value that another forgot":  {reread(4, 2, 3, 4, 5, 7), []Kind{Resurrection}},
		"an aborted record loses its marker":         {reread(4, 3, 4, 6, 7), []Kind{AbortedRead}},
	})
}
