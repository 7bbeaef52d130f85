package sim

import (
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"varve/broker/replica"
	"varve/metadata/model"
	"varve/metadata/settings"
	"varve/tiering"
	"varve/wire/batch"
	"varve/wire/kafka"
)

// hash spreads a value's bits, so that its key and whether it is a tombstone follow from the value alone.
func (v value) hash() uint32 { return uint32(v.serial+1000*v.producer) * 0x9e3779b1 >> 12 }

func (v value) key() byte { return byte(v.hash() % keys) }

func (v value) isTombstone() bool { return v.hash()/keys%4 == 0 }

// sending is a record's place in its producer's output, which is all that tells one tombstone from another.
type sending struct {
	kafka.Producer
	sequence int32
}

func (w *world) valueOf(b batch.Batch, r batch.Record) value {
	if r.Value == nil {
		return w.tombstones[sending{b.Producer(), b.FirstSequence() + int32(r.Offset-b.Start())}]
	}
	return value{int32(binary.BigEndian.Uint32(r.Value)), int32(binary.BigEndian.Uint32(r.Value[4:]))}
}

// drawCompaction makes some topics compacted.
func (w *world) drawCompaction(config map[string]string) {
	if !w.chance(40) {
		return
	}
	config[settings.CleanupPolicy] = oneOf(w, "compact", "compact,delete")
	config["delete.retention.ms"] = oneOf(w, "0", "1000", "4000")
	config["min.cleanable.dirty.ratio"] = oneOf(w, "0", "0", "0.5")
	config["min.compaction.lag.ms"] = oneOf(w, "0", "0", "3000")
}

// changePolicy has a topic stop being compacted, or start again. Its ledger goes on allowing for compaction.
func (w *world) changePolicy(n *node, _ time.Duration) {
	l := w.anyPartition()
	if l == nil || !l.settings.Compact || !l.settings.Delete {
		return
	}
	policy := oneOf(w, "delete", "compact,delete")
	w.say("admin", "sets cleanup.policy of %s to %s", l.state.Topic, policy)
	w.changeTopic(n, l, func(topic *model.Topic) (model.Txn, error) {
		config := maps.Clone(topic.Config)
		config[settings.CleanupPolicy] = policy
		return model.SetTopicConfig(topic, config)
	})
}

// checkAbsent requires that compaction may have removed each record in [from, until), which source has passed over.
func (e *era) checkAbsent(source string, from, until kafka.Offset) {
	for offset := from; offset < until; offset++ {
		switch f := e.at(offset); {
		case !e.settings.Compact:
			e.w.violate(Lost, "%s: %s passes over offset %d", e, source, offset)
		case f == fact{} || e.displaced(offset):
		case e.purgeable(f):
			e.w.Reached[purgedTombstone]++
		default:
			e.w.violate(Lost, "%s: %s lacks %s at offset %d, the latest of its key", e, source, f.value, offset)
		}
	}
}

// purgeable reports whether a record is a tombstone past its time.
func (e *era) purgeable(f fact) bool {
	return f.isTombstone() && e.w.clock().UnixMilli()-f.timestamp >= e.settings.DeleteRetentionMs
}

// displaced reports whether a later record may have the key of the one at offset. One that was lost in an election
// counts, and so does one that nobody has seen.
func (e *era) displaced(offset kafka.Offset) bool {
	key := e.at(offset).key()
	for _, other := range e.eras {
		for later := offset + 1; later < other.committed; later++ {
			if f := other.at(later); f == (fact{}) || f.key() == key {
				return true
			}
		}
	}
	return false
}

// checkTable requires that the offsets which source has, all that it has below until, end on no outdated record.
func (e *era) checkTable(source string, shown []kafka.Offset, until kafka.Offset) {
	var seen [keys]bool
	for _, offset := range slices.Backward(shown) {
		f := e.at(offset)
		if f == (fact{}) || seen[f.key()] {
			continue
		}
		seen[f.key()] = true
		for later := offset + 1; later < until; later++ {
			if g := e.at(later); g != (fact{}) && g.key() == f.key() {
				e.w.violate(Revived, "%s: %s has %s at offset %d, but not the later record of its key at %d", e, source, f.value, offset, later)
			}
		}
	}
}

// checkCleaned requires that the offsets below the archive's cleaned offset have one record for each key.
func (e *era) checkCleaned(held []kafka.Offset, cleanedTo kafka.Offset) {
	var seen [keys]bool
	for _, offset := range held {
		if f := e.at(offset); offset < cleanedTo && f != (fact{}) {
			if seen[f.key()] {
				e.w.violate(Archive, "%s: the archive is said to be cleaned to %d, but has a key again at offset %d", e, cleanedTo, offset)
			}
			seen[f.key()] = true
		}
	}
}

// checkNotRemoved requires a replica to show nothing that, as far as its node has heard, compaction has removed from
// the archive. A consumer that went on at another replica could otherwise miss the record's tombstone.
func (l *ledger) checkNotRemoved(server *process, shown []kafka.Offset) {
	archive := server.appliedImage.Archive(l.id)
	if archive == nil {
		return
	}
	known := l.roots[archive.Root]
	for _, offset := range shown {
		if _, held := slices.BinarySearch(known.offsets, offset); offset >= known.from && offset < archive.CleanedTo && !held {
			l.w.violate(Revived, "%s: %s serves offset %d, which compaction has removed from the archive", l, server.node.name, offset)
		}
	}
}

// readTable reads all that a replica has in one instant, and returns the offsets of its records.
func (l *ledger) readTable(server *process, partition *replica.Partition, from kafka.Offset) (shown []kafka.Offset, err error) {
	s := partition.Status()
	from, err = l.consumeUntil(server, partition, from, s.HighWatermark, &shown)
	if s.State != nil {
		l.eraOf(s.State.LeaderEpoch).checkTable(server.node.name, shown, from)
	}
	return shown, err
}

// unrewritten says what compaction or merging has yet to do in the archive of a partition that takes no more writes.
func (l *ledger) unrewritten() string {
	w, p := l.w, l.pointer
	topic := w.scenario.settings.Topic(l.state.Topic, w.store.image().Topic(l.state.Topic).Config, 0)
	switch backlog := p.Backlog; {
	case tiering.Policy{}.Due(p, w.clock()):
		return "has small objects that no merge has looked at"
	case !topic.Compact:
	case backlog.DirtyBytes > 0 && float64(backlog.DirtyBytes) >= topic.MinCleanableRatio*float64(p.Bytes)/5:
		return "has an archive that is not compacted"
	case backlog.ExpiryEnd != 0 && backlog.ExpiryEnd < p.End:
		return "keeps a tombstone in its archive"
	}
	return ""
}
