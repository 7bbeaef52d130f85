package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"varve/test/harness"
)

const (
	unacknowledged = -1
	// ledgerValue is what a write holds: its partition and its number there.
	ledgerValue = "partition %d write %d"
)

// ledger holds the offset at which each write to a partition was acknowledged, by the write's number.
type ledger []int64

// check is an error unless log, the number of the write at each offset, is in order and has every acknowledged write
// where it was said to be.
func (l ledger) check(log []int) error {
	for offset, write := range log {
		if write < 0 || write >= len(l) || offset > 0 && write <= log[offset-1] {
			return fmt.Errorf("offset %d holds write %d, which is repeated, out of order or was never sent", offset, write)
		}
	}
	for write, offset := range l {
		if offset != unacknowledged && (offset >= int64(len(log)) || log[offset] != write) {
			return fmt.Errorf("write %d was acknowledged at offset %d, and is not there", write, offset)
		}
	}
	return nil
}

// readBack reads a topic to its end, and checks each partition against its ledger.
func readBack(ctx context.Context, brokers []string, topic string, ledgers []ledger) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.ConsumeTopics(topic))
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err == nil {
		err = ends.Error()
	}
	if err != nil {
		return fmt.Errorf("listing the ends of the logs: %w", err)
	}
	var left int64
	ends.Each(func(end kadm.ListedOffset) { left += end.Offset })

	logs := make([][]int, len(ledgers))
	for left > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("with %d records left to read: %w", left, err)
		}
		for record := range fetches.RecordsAll() {
			var partition int32
			var write int
			_, err := fmt.Sscanf(string(record.Value), ledgerValue, &partition, &write)
			if err != nil || partition != record.Partition || record.Offset != int64(len(logs[partition])) {
				return fmt.Errorf("partition %d has %q at offset %d, which does not belong there", record.Partition, record.Value, record.Offset)
			}
			logs[partition], left = append(logs[partition], write), left-1
		}
	}
	for partition, log := range logs {
		if err := ledgers[partition].check(log); err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	return nil
}
