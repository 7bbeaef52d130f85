package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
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

	AbortedRead      Kind = "read of an aborted write"
	ReadBeforeCommit Kind = "read before the commit"
	Torn             Kind = "torn transaction"
	ZombieCommit     Kind = "commit by a fenced producer"
	StuckStable      Kind = "stuck last stable offset"
	StableBackwards  Kind = "last stable offset goes backwards"
	WrongCopies      Kind = "record not copied exactly once"

	LostKey      Kind = "latest record of a key is missing"
	EarlyPurge   Kind = "tombstone goes before its time"
	Resurrection Kind = "deleted key returns"
)

// Anomaly is something that a correct cluster never shows.
type Anomaly struct {
	Kind      Kind
	Partition Partition
	Detail    string
}

func (a Anomaly) String() string {
	return fmt.Sprintf("%s in %s: %s", a.Kind, a.Partition, a.Detail)
}

// place is where a record lies.
type place struct {
	partition Partition
	offset    int64
}

// sighting is the first word, of a producer or a consumer, that a value is at a place.
type sighting struct {
	place
	value Value
	by    string
}

// Report is the verdict on a history.
type Report struct {
	Anomalies []Anomaly
	// Displaced and Purged count, by topic, the records that some consumer rightly found gone: those with a later one
	// of their key, and tombstones without.
	Displaced, Purged map[string]int
}

type checker struct {
	*History
	Report
	sends   map[Value]*Send
	atPlace map[place]sighting
	ofValue map[Value]sighting
	// logs lists, in order, what each partition is known to hold, and committedLogs what of that no transaction hides.
	// Gaps between offsets are legal.
	logs, committedLogs map[Partition][]sighting
	// shown has the transactions of which a read_committed consumer got a record.
	shown map[*Transaction]bool
	// displacedAt is when the first committed record was sent that follows a value and has its key.
	displacedAt map[Value]time.Duration
	// gone has the displaced values that a consumer did not get.
	gone map[Value]bool
	// purgedAt is when a consumer first found a tombstone gone that nothing had displaced.
	purgedAt map[Value]time.Duration
}

// Check finds the anomalies in a history.
func Check(h *History) Report {
	c := checker{History: h, sends: map[Value]*Send{}, atPlace: map[place]sighting{}, ofValue: map[Value]sighting{},
		logs: map[Partition][]sighting{}, committedLogs: map[Partition][]sighting{}, shown: map[*Transaction]bool{},
		displacedAt: map[Value]time.Duration{}, gone: map[Value]bool{}, purgedAt: map[Value]time.Duration{}}
	for i := range h.Sends {
		c.sends[h.Sends[i].Value] = &h.Sends[i]
	}
	c.placeRecords()
	c.checkSendOrder()
	c.checkOrigins()
	c.findCommitted()
	c.findDisplaced()
	for _, pass := range h.Passes {
		c.checkPollOrder(pass)
	}
	c.checkDeletions()
	c.checkSurvival()
	c.checkFencing()
	c.checkCopies()
	c.checkRests()
	c.checkEnds()
	c.checkBookmarks()
	c.countCompacted()
	return c.Report
}

func (c *checker) flag(kind Kind, partition Partition, format string, args ...any) {
	c.Anomalies = append(c.Anomalies, Anomaly{kind, partition, fmt.Sprintf(format, args...)})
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
	for _, log := range c.logs {
		slices.SortFunc(log, func(a, b sighting) int { return cmp.Compare(a.offset, b.offset) })
	}
}

func (c *checker) sight(s sighting) {
	if first, known := c.atPlace[s.place]; !known {
		c.atPlace[s.place] = s
		c.logs[s.partition] = append(c.logs[s.partition], s)
	} else if first.value != s.value {
		c.flag(Fork, s.partition, "offset %d holds %d for %s and %d for %s", s.offset, first.value, first.by, s.value, s.by)
	}
	if first, known := c.ofValue[s.value]; !known {
		c.ofValue[s.value] = s
	} else if first.place != s.place {
		c.flag(Duplicate, s.partition, "%d is at offset %d for %s, and at offset %d of %s for %s",
			s.value, s.offset, s.by, first.offset, first.partition, first.by)
	}
}

func (c *checker) checkSendOrder() {
	type stream struct {
		producer  string
		partition Partition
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
	for _, pass := range c.Passes {
		for poll, record := range pass.records {
			switch send, sent := c.sends[record.Value]; {
			case !sent || send.Partition != pass.Partition || poll.Ended < send.Began:
				c.flag(EarlyRead, pass.Partition, "%s read %d at offset %d after %s", pass.Consumer, record.Value, record.Offset, poll.Ended)
			case send.Outcome == Failed:
				c.flag(FailedRead, pass.Partition, "%s read %d at offset %d, which was refused to %s", pass.Consumer, record.Value, record.Offset, send.Producer)
			case pass.Committed && send.Transaction != nil:
				c.checkShown(pass, poll, record, send)
			}
		}
	}
}

func (c *checker) checkPollOrder(pass *Pass) {
	_, compacted := c.Compacted[pass.Partition.Topic]
	due := c.logs[pass.Partition]
	if pass.Committed || compacted {
		due = c.committedLogs[pass.Partition]
	}
	from := func(offset int64) int {
		i, _ := slices.BinarySearchFunc(due, offset, func(s sighting, offset int64) int { return cmp.Compare(s.offset, offset) })
		return i
	}
	next := pass.From
	for poll, record := range pass.records {
		if record.Offset < next {
			c.flag(PollBackwards, pass.Partition, "after %s, %s was at offset %d and got %d", poll.Ended, pass.Consumer, next, record.Offset)
		} else if skipped := due[from(next):from(record.Offset)]; compacted {
			c.checkGone(pass, poll, skipped)
		} else if len(skipped) > 0 {
			c.flag(PollSkip, pass.Partition, "after %s, %s was due offset %d and got %d", poll.Ended, pass.Consumer, skipped[0].offset, record.Offset)
		}
		next = record.Offset + 1
	}
}

// checkSurvival requires that the final passes found every value that was ever acknowledged or read, unless it was
// compaction's to remove. What is committed must be found by a read_committed pass, and the rest by another.
func (c *checker) checkSurvival() {
	survivors, reached, surviving := map[Value]bool{}, map[Partition]int64{}, map[*Transaction]bool{}
	for _, pass := range c.Passes {
		if !pass.Final {
			continue
		}
		for _, record := range pass.records {
			reached[pass.Partition] = max(reached[pass.Partition], record.Offset+1)
			if pass.Committed == c.isCommitted(record.Value) {
				survivors[record.Value] = true
			}
			if pass.Committed {
				surviving[c.sendOf(record.Value).Transaction] = true
			}
		}
	}
	for _, value := range slices.Sorted(maps.Keys(c.ofValue)) {
		switch s, send := c.ofValue[value], c.sendOf(value); {
		case survivors[value] || c.mayGo(s):
		case send.Transaction != nil && c.isCommitted(value) && surviving[send.Transaction]:
			c.flag(Torn, s.partition, "%d was at offset %d for %s, and only other records of its transaction are committed", value, s.offset, s.by)
		case s.offset < reached[s.partition]:
			c.flag(Lost, s.partition, "%d was at offset %d for %s", value, s.offset, s.by)
		default:
			c.flag(Unseen, s.partition, "%d was at offset %d for %s, but the log ends at %d", value, s.offset, s.by, reached[s.partition])
		}
	}
}

// sendOf returns an empty send for a value that was never sent.
func (c *checker) sendOf(value Value) Send {
	if send := c.sends[value]; send != nil {
		return *send
	}
	return Send{}
}
