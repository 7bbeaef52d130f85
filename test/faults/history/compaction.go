package history

import (
	"slices"
	"time"
)

// key is one in a partition.
type key struct {
	partition Partition
	name      string
}

// findDisplaced goes by committed records alone, because an aborted one displaces nothing.
func (c *checker) findDisplaced() {
	earliest := map[key]time.Duration{}
	for partition, log := range c.committedLogs {
		if _, compacted := c.Compacted[partition.Topic]; !compacted {
			continue
		}
		for _, s := range slices.Backward(log) {
			send := c.sendOf(s.value)
			k := key{partition, send.Key}
			if at, displaced := earliest[k]; displaced {
				c.displacedAt[s.value] = at
			}
			keepEarliest(earliest, k, send.Began)
		}
	}
}

func keepEarliest[K comparable](times map[K]time.Duration, k K, at time.Duration) {
	if before, found := times[k]; !found || at < before {
		times[k] = at
	}
}

// mayGo reports whether compaction may remove a record in the end.
func (c *checker) mayGo(s sighting) bool {
	_, compacted := c.Compacted[s.partition.Topic]
	_, displaced := c.displacedAt[s.value]
	return compacted && (displaced || c.sendOf(s.value).Tombstone || !c.isCommitted(s.value))
}

// checkGone requires a reason for each committed record that a poll of a compacted topic skipped.
func (c *checker) checkGone(pass *Pass, poll Poll, skipped []sighting) {
	for _, s := range skipped {
		at, displaced := c.displacedAt[s.value]
		switch send := c.sendOf(s.value); {
		case displaced && at < poll.Ended:
			c.gone[s.value] = true
		case !send.Tombstone:
			c.flag(LostKey, s.partition, "after %s, %s did not get %d at offset %d, the latest of key %q", poll.Ended, pass.Consumer, s.value, s.offset, send.Key)
		case poll.Ended < send.Began+c.Compacted[s.partition.Topic]:
			c.flag(EarlyPurge, s.partition, "after %s, %s did not get %d at offset %d, sent after %s", poll.Ended, pass.Consumer, s.value, s.offset, send.Began)
		default:
			keepEarliest(c.purgedAt, s.value, poll.Ended)
		}
	}
}

// checkDeletions requires that once a consumer has found a tombstone gone, no later one gets what it deleted.
func (c *checker) checkDeletions() {
	purged := map[key][]sighting{}
	for value := range c.purgedAt {
		s := c.ofValue[value]
		k := key{s.partition, c.sendOf(value).Key}
		purged[k] = append(purged[k], s)
	}
	for _, pass := range c.Passes {
		if _, compacted := c.Compacted[pass.Partition.Topic]; !compacted {
			continue
		}
		for poll, record := range pass.records {
			send := c.sendOf(record.Value)
			for _, tombstone := range purged[key{pass.Partition, send.Key}] {
				if at := c.purgedAt[tombstone.value]; !send.Tombstone && record.Offset < tombstone.offset && at < poll.Began {
					c.flag(Resurrection, pass.Partition, "after %s, %s got key %q at offset %d, whose tombstone at offset %d was gone after %s",
						poll.Ended, pass.Consumer, send.Key, record.Offset, tombstone.offset, at)
				}
			}
		}
	}
}

func (c *checker) countCompacted() {
	c.Displaced, c.Purged = map[string]int{}, map[string]int{}
	for value := range c.gone {
		c.Displaced[c.ofValue[value].partition.Topic]++
	}
	for value := range c.purgedAt {
		c.Purged[c.ofValue[value].partition.Topic]++
	}
}
