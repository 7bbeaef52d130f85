package api

import (
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/broker/auth/acl"
	"varve/metadata/model"
	"varve/wire/kafka"
)

// metadataTopic is the name under which Kafka's tools ask about the raft group.
const metadataTopic = "__cluster_metadata"

// operationsIf returns the bit field of what the client may do to a resource, or the value for a client that did not ask.
func (c *call) operationsIf(asked bool, resource acl.Resource) int32 {
	switch {
	case !asked:
		return math.MinInt32
	case resource == acl.Cluster() && !c.mayOnCluster(toDescribeCluster):
		return 0
	}
	return c.rights.Operations(resource)
}

// adminContext bounds a request's wait for the metadata store. A timeout of 0 or less gets the default.
func adminContext(c *call, timeoutMillis int32) (context.Context, context.CancelFunc) {
	timeout := defaultAdminTimeout
	if timeoutMillis > 0 {
		timeout = min(time.Duration(timeoutMillis)*time.Millisecond, maxAdminTimeout)
	}
	return context.WithTimeout(c.ctx, timeout)
}

// distinct returns the first item of each key, in order, and the keys that more than one item has.
func distinct[T any, K comparable](items []T, key func(T) K) (firsts []T, repeated map[K]bool) {
	repeated = make(map[K]bool, len(items))
	for _, item := range items {
		_, seen := repeated[key(item)]
		if repeated[key(item)] = seen; !seen {
			firsts = append(firsts, item)
		}
	}
	return firsts, repeated
}

func errRepeated(what string) error {
	return kafka.Errorf(kerr.InvalidRequest, "the request names this %s more than once", what)
}

func errNoTopic(name string) error {
	return kafka.Errorf(kerr.UnknownTopicOrPartition, "topic %.255q does not exist", name)
}

// errAbsentTopic tells a name that is free from one that no topic could have.
func errAbsentTopic(name string) error {
	if err := model.CheckTopicName(name); err != nil {
		return err
	}
	return errNoTopic(name)
}

type namedPartition struct {
	topic string
	index int32
}

// convertNodes turns node ids into the protocol's numbers or back. It never returns nil.
func convertNodes[To, From ~int32](nodes []From) []To {
	converted := make([]To, len(nodes))
	for i, node := range nodes {
		converted[i] = To(node)
	}
	return converted
}

// brokerCount is the number of registered nodes that hold partitions, which some defaults depend on.
func brokerCount(image *model.Image) int {
	count := 0
	for _, broker := range image.Brokers() {
		if !broker.ControllerOnly {
			count++
		}
	}
	return count
}
