package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// Kind is a class of anomaly.
type Kind string

// The kinds of anomaly.
const (
	Fork          Kind = "two values at one offset"
	Duplicate     Kind = "one value at two offsets"
	Lost          Kind = "lost record"
	Unseen        Kind = "record never seen"
	FailedRead    Kind = "read of a failed write"
	EarlyRead     Kind = "read of a value not yet sent"
	SendBackwards Kind = "sends go backwards"
	PollBackwards Kind = "polls go backwards"
	PollSkip      Kind = "polls skip"
	EndBackwards  Kind = "end offset goes backwards"
	WrongCommit   Kind = "committed offset lost or invented"
)

// Anomaly is something that a correct cluster never shows.
type Anomaly struct {
	Kind      Kind
	Partition int32
	Detail    string
}

func (a Anomaly) String() string {
	return fmt.Sprintf("%s in partition %d: %s", a.Kind, a.Partition, a.Detail)
}

// place is where a record lies.
type place struct {
	partition int32
	offset    int64
}

// sighting is the first word, of a producer or a consumer, that a value is at a place.
type sighting struct {
	place
	value Value
	by    string
}

type checker struct {
	*History
	anomalies []Anomaly
	atPlace   map[place]sighting
	ofValue   map[Value]sighting
	// offsets lists, in order, those of each partition that are known to hold a record. Gaps between them are legal.
	offsets map[int32][]int64
}

// Check returns the anomalies in a history.
func Check(h *History) []Anomaly {
	c := checker{History: h, atPlace: map[place]sighting{}, ofValue: map[Value]sighting{}, offsets: map[int32][]int64{}}
	c.placeRecords()
	c.checkSendOrder()
	c.checkOrigins()
	for _, pass := range h.Passes {
		c.checkPollOrder(pass)
	}
	c.checkSurvival()
	c.checkEnds()
	c.checkBookmarks()
	return c.anomalies
}

func (c *checker) flag(kind Kind, partition int32, format string, args ...any) {
	c.anomalies = append(c.anomalies, Anomaly{kind, partition, fmt.Sprintf(format, args...)})
}

func (p *Pass) records(yield func(Poll, Record) bool) {
	for _, poll := range p.Polls {
		for _, record := range poll.Records {
			if !yield(poll, record) {
				return
			}
		}
	}
}

// placeRecords requires that all acknowledgements and reads agree on one log.
func (c *checker) placeRecords() {
	for _, send := range c.Sends {
		if send.Outcome == Succeeded {
			c.sight(sighting{place{send.Partition, send.Offset}, send.Value, send.Producer})
		}
	}
	for _, pass := range c.Passes {
		for _, record := range pass.records {
			c.sight(sighting{place{pass.Partition, record.Offset}, record.Value, pass.Consumer})
		}
	}
	for _, offsets := range c.offsets {
		slices.Sort(offsets)
	}
}

func (c *checker) sight(s sighting) {
	if first, known := c.atPlace[s.place]; !known {
		c.atPlace[s.place] = s
		c.offsets[s.partition] = append(c.offsets[s.partition], s.offset)
	} else if first.value != s.value {
		c.flag(Fork, s.partition, "offset %d holds %d for %s and %d for %s", s.offset, first.value, first.by, s.value, s.by)
	}
	if first, known := c.ofValue[s.value]; !known {
		c.ofValue[s.value] = s
	} else if first.place != s.place {
		c.flag(Duplicate, s.partition, "%d is at offset %d for %s, and at offset %d of partition %d for %s",
			s.value, s.offset, s.by, first.offset, first.partition, first.by)
	}
}

func (c *checker) checkSendOrder() {
	type stream struct {
		producer  string
		partition int32
	}
	latest := map[stream]Send{}
	for _, send := range slices.SortedFunc(slices.Values(c.Sends), func(a, b Send) int { return cmp.Compare(a.Value, b.Value) }) {
		if send.Outcome != Succeeded {
			continue
		}
		key := stream{send.Producer, send.Partition}
		if before, found := latest[key]; found && send.Offset <= before.Offset {
			c.flag(SendBackwards, send.Partition, "%s got offset %d for %d, and then offset %d for %d",
				send.Producer, before.Offset, before.Value, send.Offset, send.Value)
		}
		latest[key] = send
	}
}

// checkOrigins requires that whatever was read had been sent there, and not refused.
func (c *checker) checkOrigins() {
	sends := make(map[Value]Send, len(c.Sends))
	for _, send := range c.Sends {
		sends[send.Value] = send
	}
	for _, pass := range c.Passes {
		for poll, record := range pass.records {
			switch send, sent := sends[record.Value]; {
			case !sent || send.Partition != pass.Partition || poll.Ended < send.Began:
				c.flag(EarlyRead, pass.Partition, "%s read %d at offset %d after %s", pass.Consumer, record.Value, record.Offset, poll.Ended)
			case send.Outcome == Failed:
				c.flag(FailedRead, pass.Partition, "%s read %d at offset %d, which was refused to %s", pass.Consumer, record.Value, record.Offset, send.Producer)
			}
		}
	}
}

func (c *checker) checkPollOrder(pass *Pass) {
	offsets, next := c.offsets[pass.Partition], pass.From
	for poll, record := range pass.records {
		if record.Offset < next {
			c.flag(PollBackwards, pass.Partition, "after %s, %s was at offset %d and got %d", poll.Ended, pass.Consumer, next, record.Offset)
		} else if due, _ := slices.BinarySearch(offsets, next); offsets[due] < record.Offset {
			c.flag(PollSkip, pass.Partition, "after %s, %s was due offset %d and got %d", poll.Ended, pass.Consumer, offsets[due], record.Offset)
		}
		next = record.Offset + 1
	}
}

// checkSurvival requires that the final passes found every value that was ever acknowledged or read.
func (c *checker) checkSurvival() {
	survivors, reached := map[Value]bool{}, map[int32]int64{}
	for _, pass := range c.Passes {
		if !pass.Final {
			continue
		}
		for _, record := range pass.records {
			survivors[record.Value], reached[pass.Partition] = true, max(reached[pass.Partition], record.Offset+1)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(c.ofValue)) {
		switch s := c.ofValue[value]; {
		case survivors[value]:
		case s.offset < reached[s.partition]:
			c.flag(Lost, s.partition, "%d was at offset %d for %s", value, s.offset, s.by)
		default:
			c.flag(Unseen, s.partition, "%d was at offset %d for %s, but the log ends at %d", value, s.offset, s.by, reached[s.partition])
		}
	}
}
