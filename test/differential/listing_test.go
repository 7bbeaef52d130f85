//go:build outside

package differential

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestOnlyWhatIsListedIsExcused(t *testing.T) {
	type partition = kmsg.DeleteRecordsResponseTopicPartition
	reply := func(when string, partitions ...partition) step {
		c := &client{t: t, broker: &broker{}, prefix: "own-", aliases: aliases{}}
		response := &kmsg.DeleteRecordsResponse{Topics: []kmsg.DeleteRecordsResponseTopic{{Topic: "own-t", Partitions: partitions}}}
		return step{when: when, key: kmsg.DeleteRecords, reply: normaliser{client: c}.reply(response)}
	}
	first, second := partition{LowWatermark: 5}, partition{Partition: 1}
	require.Empty(t, differences(reply("", first, second), reply("", second, first)), "order does not count")

	listed, err := parseListing(listingHeader + "\n|---|\n| DeleteRecords | it is so | `Partitions[0, 7].LowWatermark` | 5 | `6*` | why |\n")
	require.NoError(t, err)
	for name, c := range map[string]struct {
		when    string
		varve   []partition
		excused bool
	}{
		"as listed":       {"it is so: in detail", []partition{{LowWatermark: 61}, second}, true},
		"another case":    {"it is not so", []partition{{LowWatermark: 6}, second}, false},
		"another value":   {"it is so", []partition{{LowWatermark: 7}, second}, false},
		"another entry":   {"it is so", []partition{first, {Partition: 1, LowWatermark: 6}}, false},
		"another field":   {"it is so", []partition{{ErrorCode: kerr.OffsetOutOfRange.Code}, second}, false},
		"a missing entry": {"it is so", []partition{first}, false},
		"a repeat":        {"it is so", []partition{first, second, second}, false},
	} {
		found := differences(reply(c.when, first, second), reply(c.when, c.varve...))
		require.Len(t, found, 1, name)
		require.Equal(t, c.excused, listed.excuses(found[0]), name)
	}
	require.Equal(t, []string{"Partitions[7].LowWatermark in the row of DeleteRecords when it is so"}, listed.stale())
}
