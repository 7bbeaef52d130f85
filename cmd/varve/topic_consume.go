package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

type topicConsume struct {
	from, separator string
	partition       int32
	limit           int64
	follow          bool
}

func topicConsumeCommand() *cobra.Command {
	var c topicConsume
	cmd := clientVerb(&cobra.Command{
		Use: "consume TOPIC", Short: "Print a topic's records, one value a line", Args: arguments(1, 1),
		Long: "Print a topic's committed records, one value a line, and stop at the present end unless --follow is given.\nA pipe gets the bytes as they are; on a terminal, control characters are spelled out.",
		Example: `  varve topic consume orders
  varve topic consume orders --from 2h --json
  varve topic consume orders --from end --follow`,
	}, c.run)
	flags := cmd.Flags()
	flags.StringVar(&c.from, "from", "start", "`WHERE` to begin: start, end, an offset, a time such as 2026-01-31T12:00:00Z, or an age such as 90m")
	flags.Int32VarP(&c.partition, "partition", "p", -1, "the one `PARTITION` to read; -1 is all")
	flags.Int64VarP(&c.limit, "count", "n", 0, "stop after this `NUMBER` of records")
	flags.BoolVarP(&c.follow, "follow", "f", false, "wait for new records")
	flags.StringVar(&c.separator, "key-separator", "", "print the key and this `TEXT` before each value")
	return cmd
}

func noSuchPartition(topic kadm.TopicDetail, partition int32) error {
	return fmt.Errorf("topic %s has partitions 0 to %d, not %d", topic.Topic, len(topic.Partitions)-1, partition)
}

func (c *topicConsume) run(s *session, args []string) error {
	topic, err := s.topic(args[0])
	if err != nil {
		return err
	}
	if _, ok := topic.Partitions[c.partition]; !ok && c.partition != -1 {
		return noSuchPartition(topic, c.partition)
	}
	if c.limit < 0 {
		return errors.New("--count must not be negative")
	}
	ends, err := c.offsets(s.admin.ListCommittedOffsets(s.ctx, topic.Topic))
	if err != nil {
		return err
	}
	starts, err := c.starts(s, topic.Topic, ends)
	if err != nil {
		return err
	}
	positions := map[int32]kgo.Offset{}
	for partition, start := range starts {
		if start < ends[partition] || c.follow {
			positions[partition] = kgo.NewOffset().At(min(start, ends[partition]))
		} else {
			delete(ends, partition)
		}
	}
	if len(positions) == 0 {
		return nil
	}
	// Markers take up offsets, so only by seeing them can it tell that it has reached the end.
	client, err := s.connect(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic.Topic: positions}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	if err != nil {
		return err
	}
	defer client.Close()
	return c.copy(s, client, ends)
}

// offsets returns the listed offsets of the partitions to read.
func (c *topicConsume) offsets(listed kadm.ListedOffsets, err error) (map[int32]int64, error) {
	offsets := map[int32]int64{}
	listed.Each(func(o kadm.ListedOffset) {
		if c.partition == -1 || c.partition == o.Partition {
			offsets[o.Partition] = o.Offset
			if o.Err != nil {
				err = fmt.Errorf("partition %d: %w", o.Partition, o.Err)
			}
		}
	})
	return offsets, err
}

func (c *topicConsume) starts(s *session, topic string, ends map[int32]int64) (map[int32]int64, error) {
	if c.from == "end" {
		return ends, nil
	}
	if offset, err := strconv.ParseUint(c.from, 10, 63); err == nil || c.from == "start" {
		starts, err := c.offsets(s.admin.ListStartOffsets(s.ctx, topic))
		for partition, start := range starts {
			starts[partition] = max(start, int64(offset))
		}
		return starts, err
	}
	at, err := time.Parse(time.RFC3339, c.from)
	if age, ageErr := time.ParseDuration(c.from); ageErr == nil {
		at, err = time.Now().Add(-age.Abs()), nil
	}
	if err != nil {
		return nil, fmt.Errorf("--from takes start, end, an offset, a time such as 2026-01-31T12:00:00Z or an age such as 90m, not %q", c.from)
	}
	return c.offsets(s.admin.ListOffsetsAfterMilli(s.ctx, max(at.UnixMilli(), 0), topic))
}

// copy prints records until every partition has reached its offset in ends.
func (c *topicConsume) copy(s *session, client *kgo.Client, ends map[int32]int64) error {
	out, terminal := bufio.NewWriterSize(s.cmd.OutOrStdout(), 1<<16), isTerminal(s.cmd.OutOrStdout())
	for printed := int64(0); c.follow || len(ends) > 0; {
		fetches, err := c.poll(s.ctx, client)
		for record := range fetches.RecordsAll() {
			end, wanted := ends[record.Partition]
			if !c.follow && wanted && record.Offset >= end-1 {
				delete(ends, record.Partition)
				client.PauseFetchPartitions(map[string][]int32{record.Topic: {record.Partition}})
			}
			if record.Attrs.IsControl() || !c.follow && record.Offset >= end {
				continue
			}
			if err := c.write(out, record, s.asJSON, terminal); err != nil {
				return err
			}
			if printed++; printed == c.limit {
				return out.Flush()
			}
		}
		if err := errors.Join(out.Flush(), err); err != nil {
			return err
		}
	}
	return nil
}

func (c *topicConsume) poll(ctx context.Context, client *kgo.Client) (kgo.Fetches, error) {
	if !c.follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 2*requestTimeout)
		defer cancel()
	}
	fetches := client.PollFetches(ctx)
	failures := fetches.Errors()
	switch {
	case len(failures) == 0:
		return fetches, nil
	case errors.Is(failures[0].Err, context.DeadlineExceeded):
		return fetches, fmt.Errorf("no record has come for %v, although there are more; check the broker's log and its bucket", 2*requestTimeout)
	}
	return fetches, fmt.Errorf("partition %d: %w", failures[0].Partition, failures[0].Err)
}

func (c *topicConsume) write(out *bufio.Writer, record *kgo.Record, asJSON, terminal bool) error {
	if asJSON {
		return writeJSON(out, recordFields(record))
	}
	key, value := record.Key, record.Value
	if terminal {
		key, value = []byte(printable(string(key))), []byte(printable(string(value)))
	}
	line := out.AvailableBuffer()
	if c.separator != "" {
		line = append(append(line, key...), c.separator...)
	}
	_, err := out.Write(append(append(line, value...), '\n'))
	return err
}

// recordFields gives bytes as text where they are UTF-8, and otherwise under a name that ends in _base64.
func recordFields(record *kgo.Record) map[string]any {
	put := func(fields map[string]any, name string, raw []byte) {
		switch {
		case raw == nil:
			fields[name] = nil
		case utf8.Valid(raw):
			fields[name] = string(raw)
		default:
			fields[name+"_base64"] = raw
		}
	}
	headers := make([]map[string]any, len(record.Headers))
	for i, header := range record.Headers {
		headers[i] = map[string]any{"key": header.Key}
		put(headers[i], "value", header.Value)
	}
	fields := map[string]any{"partition": record.Partition, "offset": record.Offset, "timestamp": record.Timestamp.UnixMilli(), "headers": headers}
	put(fields, "key", record.Key)
	put(fields, "value", record.Value)
	return fields
}
