package settings

import (
	"math"
	"slices"
	"time"
)

// Names that code outside the tables refers to.
const (
	CleanupPolicy             = "cleanup.policy"
	SegmentBytes              = "segment.bytes"
	LeaderThrottledReplicas   = "leader.replication.throttled.replicas"
	FollowerThrottledReplicas = "follower.replication.throttled.replicas"
	LeaderThrottledRate       = "leader.replication.throttled.rate"
	FollowerThrottledRate     = "follower.replication.throttled.rate"
	CordonedLogDirs           = "cordoned.log.dirs"

	minInsyncReplicas   = "min.insync.replicas"
	remoteStorageEnable = "remote.storage.enable"
	localRetentionMs    = "local.retention.ms"
	localRetentionBytes = "local.retention.bytes"
)

// table lists the topic settings, bound to t's fields.
func (t *Topic) table() []setting {
	return slices.Concat(t.retentionTable(), t.compactionTable(), t.archiveTable(), t.logTable(), t.compression.table(),
		t.replicationTable(), t.idleTable())
}

func (t *Topic) retentionTable() []setting {
	return []setting{
		{name: CleanupPolicy, broker: "log.cleanup.policy", clusterWide: true, fallback: "delete",
			value: anyOf(func(policies []string) {
				t.Compact, t.Delete = slices.Contains(policies, "compact"), slices.Contains(policies, "delete")
			}, "compact", "delete"),
			doc: "With delete, retention removes old data. With compact, each key keeps its latest record; such a topic needs keys."},
		{name: "retention.ms", broker: "log.retention.ms", fallback: "604800000", value: number(&t.RetentionMs, -1, maxLong),
			synonyms: []synonym{{"log.retention.minutes", time.Minute}, {"log.retention.hours", time.Hour}},
			doc:      "How long records are kept, in either tier. -1 is for ever."},
		{name: "retention.bytes", broker: "log.retention.bytes", fallback: "-1", value: number(&t.RetentionBytes, math.MinInt64, maxLong),
			doc: "How much a partition keeps, both tiers together. -1 is no limit."},
		{name: localRetentionMs, broker: "log.local.retention.ms", fallback: "-2", value: number(&t.LocalRetentionMs, -2, maxLong),
			doc: "How long archived records also stay on local disk. -2 follows retention.ms."},
		{name: localRetentionBytes, broker: "log.local.retention.bytes", fallback: "-2", value: number(&t.LocalRetentionBytes, -2, maxLong),
			doc: "The local size above which a partition drops archived segments. -2 follows retention.bytes."},
	}
}

func (t *Topic) compactionTable() []setting {
	return []setting{
		{name: "delete.retention.ms", broker: "log.cleaner.delete.retention.ms", fallback: "86400000", value: number(&t.DeleteRetentionMs, 0, maxLong),
			doc: "The least time that a tombstone or a transaction's marker stays after compaction has removed what it ends."},
		{name: "min.compaction.lag.ms", broker: "log.cleaner.min.compaction.lag.ms", fallback: "0", value: number(&t.MinCompactionLagMs, 0, maxLong),
			doc: "How old a segment's newest record must be before the segment is compacted."},
		{name: "max.compaction.lag.ms", broker: "log.cleaner.max.compaction.lag.ms", fallback: forever, value: number(&t.MaxCompactionLagMs, 1, maxLong),
			doc: "How long a record waits, by the broker's clock, before its segment is sealed and compacted whatever the ratio."},
		{name: "min.cleanable.dirty.ratio", broker: "log.cleaner.min.cleanable.ratio", fallback: "0.5", value: ratio(&t.MinCleanableRatio),
			doc: "The share of a log's sealed bytes that must be uncompacted for a pass to start."},
	}
}

func (t *Topic) archiveTable() []setting {
	return []setting{
		{name: remoteStorageEnable, fallback: "true", value: boolean(&t.Tiered),
			doc: "Whether sealed segments go to the bucket. It is false for internal topics, and with archived data can be switched off only under remote.log.delete.on.disable."},
		{name: "remote.log.copy.disable", fallback: "false", value: boolean(&t.CopyDisabled),
			doc: "Stops uploads. What is archived stays readable until retention removes it."},
		{name: "remote.log.delete.on.disable", fallback: "false", value: boolean(&t.DiscardArchive),
			doc: "Lets remote.storage.enable=false delete the topic's archive, unless the topic is compacted. Records that are no longer on local disk go with it."},
		{name: "varve.archive.lag.ms", broker: "varve.archive.lag.ms", fallback: "900000", value: number(&t.ArchiveLagMs, 1, maxLong),
			doc: "The longest that a record waits, by the broker's clock, before its segment is sealed for upload."},
		{name: "varve.archive.compression", broker: "varve.archive.compression", fallback: "none",
			value: oneOf(func(codec string) { t.ArchiveZstd = codec == "zstd" }, "none", "zstd"),
			doc:   "How new objects are compressed in the bucket. Consumers get the batches as they were produced either way."},
	}
}

func (t *Topic) logTable() []setting {
	return []setting{
		{name: SegmentBytes, broker: "log.segment.bytes", fallback: "134217728", value: number(&t.SegmentBytes, minSegmentBytes, maxInt),
			doc: "The size at which a segment is sealed."},
		{name: "segment.ms", broker: "log.roll.ms", fallback: "604800000", value: number(&t.SegmentMs, 1, maxLong),
			synonyms: []synonym{{"log.roll.hours", time.Hour}},
			doc:      "The age at which a segment is sealed."},
		{name: "segment.jitter.ms", broker: "log.roll.jitter.ms", fallback: "0", value: number(&t.SegmentJitterMs, 0, maxLong),
			synonyms: []synonym{{"log.roll.jitter.hours", time.Hour}},
			doc:      "The most that is taken off segment.ms at random, so that partitions do not all seal at once."},
		{name: "max.message.bytes", broker: "message.max.bytes", fallback: "1048588", value: number(&t.MaxMessageBytes, 0, maxInt),
			doc: "The largest batch that a producer may send, both as it comes and as it is stored."},
		{name: "max.decompressed.message.bytes", broker: "max.decompressed.message.bytes", fallback: "2147483639",
			value: number(&t.MaxDecompressedBytes, 1, 2147483639),
			doc:   "The most that a compressed batch may expand to. The broker's own ceiling applies as well."},
		{name: "message.timestamp.type", broker: "log.message.timestamp.type", fallback: "CreateTime",
			value: oneOf(func(kind string) { t.LogAppendTime = kind == "LogAppendTime" }, "CreateTime", "LogAppendTime"),
			doc:   "Whether a record carries its producer's time or the broker's."},
		{name: "message.timestamp.before.max.ms", broker: "log.message.timestamp.before.max.ms", fallback: forever,
			value: number(&t.TimestampBeforeMaxMs, 0, maxLong),
			doc:   "How far a producer's timestamp may lie behind the broker's clock."},
		{name: "message.timestamp.after.max.ms", broker: "log.message.timestamp.after.max.ms", fallback: "3600000",
			value: number(&t.TimestampAfterMaxMs, 0, maxLong),
			doc:   "How far a producer's timestamp may lie ahead of the broker's clock."},
		{name: "flush.messages", broker: "log.flush.interval.messages", fallback: forever, value: number(&t.FlushMessages, 1, maxLong),
			doc: "Flushes a partition after this many records."},
		{name: "flush.ms", broker: "log.flush.interval.ms", fallback: forever, value: number(&t.FlushMs, 0, maxLong),
			doc: "Flushes a partition once a record has been unflushed for this long."},
		{name: "varve.flush.before.ack", broker: "varve.flush.before.ack", fallback: string(FlushAuto),
			value: oneOf(func(policy string) { t.FlushBeforeAck = FlushPolicy(policy) }, string(FlushAuto), string(FlushAlways), string(FlushNever)),
			doc:   "Whether acks=all waits for the disk. With auto it does when the leader is the only replica in sync."},
	}
}

func (t *Topic) replicationTable() []setting {
	return []setting{
		{name: minInsyncReplicas, broker: minInsyncReplicas, clusterWide: true, value: number(&t.MinInsyncReplicas, 1, maxInt),
			doc: "The fewest replicas in sync with which acks=all writes are taken, capped at the partition's replica count. The default is 2 with three brokers or more, otherwise 1."},
		{name: "unclean.leader.election.enable", broker: "unclean.leader.election.enable", clusterWide: true, fallback: "false", value: boolean(&t.UncleanLeaderElection),
			doc: "Lets a replica that may lack acknowledged records lead when no safe one is alive."},
		{name: LeaderThrottledReplicas, value: replicaSet(&t.LeaderThrottled),
			doc: "The replicas whose sending counts against leader.replication.throttled.rate."},
		{name: FollowerThrottledReplicas, value: replicaSet(&t.FollowerThrottled),
			doc: "The replicas whose copying counts against follower.replication.throttled.rate."},
	}
}

// idleTable lists Kafka's topic settings that applications set and read back, but that Varve does not act on.
func (t *Topic) idleTable() []setting {
	rows := []setting{
		{name: "segment.index.bytes", broker: "log.index.size.max.bytes", fallback: "10485760", value: unstored(4, maxInt),
			doc: "An index grows with its segment."},
		{name: "index.interval.bytes", broker: "log.index.interval.bytes", fallback: "4096", value: unstored(0, maxInt),
			doc: "The spacing of index entries is fixed."},
		{name: "file.delete.delay.ms", broker: "log.segment.delete.delay.ms", fallback: "60000", value: unstored(0, maxLong),
			doc: "A segment's space is freed when its last reader has finished."},
		{name: "preallocate", broker: "log.preallocate", fallback: "false", value: boolean(new(bool)),
			doc: "Segment files grow as they are written."},
		{name: "remote.copy.lag.ms", broker: "log.remote.copy.lag.ms", fallback: "0", value: unstored(-1, maxLong),
			doc: "A segment is uploaded as soon as it is sealed."},
		{name: "remote.copy.lag.bytes", broker: "log.remote.copy.lag.bytes", fallback: "-1", value: unstored(-1, maxLong),
			doc: "A segment is uploaded as soon as it is sealed."},
		{name: "errors.deadletterqueue.group.enable", fallback: "false", value: boolean(new(bool)),
			doc: "There are no share groups."},
	}
	for i := range rows {
		rows[i].idle = true
	}
	return rows
}
