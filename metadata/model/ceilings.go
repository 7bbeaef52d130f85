package model

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// Ceilings are an operator's limits on partitions. The zero value has none.
type Ceilings struct {
	Cluster int
	// ByPrefix bounds the partitions of all topics whose names start with a key.
	ByPrefix map[string]int
}

// Guard refuses, with POLICY_VIOLATION, a transaction that adds so many partitions to a topic. Otherwise it makes the
// transaction depend on the other topics of each prefix, so that requests cannot pass a limit together.
func (c Ceilings) Guard(txn *Txn, image *Image, topic string, added int) error {
	if kafka.IsInternal(topic) {
		return nil
	}
	if c.Cluster > 0 && image.PartitionCount()+added > c.Cluster {
		return kafka.Errorf(kerr.PolicyViolation, "the cluster has %d partitions, and %d more would pass the %d of varve.max.partitions",
			image.PartitionCount(), added, c.Cluster)
	}
	for _, prefix := range slices.Sorted(maps.Keys(c.ByPrefix)) {
		if !strings.HasPrefix(topic, prefix) {
			continue
		}
		held := 0
		for other := range image.topics.from(prefix) {
			if !strings.HasPrefix(other.Name, prefix) {
				break
			}
			held += int(other.Partitions)
		}
		if limit := c.ByPrefix[prefix]; held+added > limit {
			return kafka.Errorf(kerr.PolicyViolation,
				"topics that start with %q have %d partitions, and %d more would pass the %d of varve.max.partitions.per.prefix", prefix, held, added, limit)
		}
		txn.Compares = append(txn.Compares, Compare{Key: topicsPrefix + prefix, Revision: image.revision, Prefix: true})
	}
	return nil
}
