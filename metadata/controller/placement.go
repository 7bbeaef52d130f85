package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/metadata/model"
	"varve/wire/kafka"
)

// host is a broker that takes new replicas, with its load.
type host struct {
	*model.Broker
	usable bool
	// The counts are of all partitions, and of those of the topic being placed.
	replicas, leaders           int
	topicReplicas, topicLeaders int
}

// layout tracks the brokers' loads while a plan is made.
type layout struct {
	image *model.Image
	hosts []*host
	byID  map[kafka.NodeID]*host
}

// newLayout returns a layout with nothing counted.
func newLayout(image *model.Image) *layout {
	l := &layout{image: image, byID: map[kafka.NodeID]*host{}}
	for _, broker := range image.Brokers() {
		if !broker.ControllerOnly && !broker.Draining {
			l.byID[broker.ID] = &host{Broker: broker, usable: image.Usable(broker.ID)}
			l.hosts = append(l.hosts, l.byID[broker.ID])
		}
	}
	return l
}

// loadedLayout counts every partition as it will be after its reassignment.
func loadedLayout(image *model.Image, topic kafka.TopicID) *layout {
	l := newLayout(image)
	for p := range image.Partitions() {
		l.count(p.Replicas[:len(p.Replicas)-len(p.Removing)], p.TopicID == topic)
	}
	return l
}

func (l *layout) count(replicas []kafka.NodeID, ofTopic bool) {
	for position, node := range replicas {
		if h := l.byID[node]; h != nil {
			leads := rank(position == 0)
			h.replicas, h.leaders = h.replicas+1, h.leaders+leads
			if ofTopic {
				h.topicReplicas, h.topicLeaders = h.topicReplicas+1, h.topicLeaders+leads
			}
		}
	}
}

func rank(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// sharing returns how many of the replicas are in the node's rack.
func (l *layout) sharing(node kafka.NodeID, replicas []kafka.NodeID) int {
	broker, shared := l.image.Broker(node), 0
	for _, replica := range replicas {
		if other := l.image.Broker(replica); other != nil && other.Rack != "" && other.Rack == broker.Rack {
			shared++
		}
	}
	return shared
}

// pick returns the best broker to follow the chosen ones: running, in another rack, and lightly loaded, in that
// order. Ties go round with turn, so that one broker's partitions do not all fail over to the same other.
func (l *layout) pick(chosen []kafka.NodeID, turn int) (kafka.NodeID, bool) {
	best, bestCost := kafka.NoNode, [5]int{}
	for i := range l.hosts {
		h := l.hosts[(i+turn)%len(l.hosts)]
		if slices.Contains(chosen, h.ID) {
			continue
		}
		cost := [5]int{rank(!h.usable), l.sharing(h.ID, chosen), h.topicReplicas, h.replicas}
		if len(chosen) == 0 {
			cost = [5]int{rank(!h.usable), h.topicLeaders, h.leaders, h.topicReplicas, h.replicas}
		}
		if best == kafka.NoNode || slices.Compare(cost[:], bestCost[:]) < 0 {
			best, bestCost = h.ID, cost
		}
	}
	return best, best != kafka.NoNode
}

// Place chooses the replicas of count new partitions of a topic, which need not exist yet. It uses brokers that are
// down only where too few are running.
func Place(image *model.Image, topic kafka.TopicID, count, factor int) ([][]kafka.NodeID, error) {
	l := loadedLayout(image, topic)
	switch {
	case factor < 1 || factor > model.MaxReplicas:
		return nil, kafka.Errorf(kerr.InvalidReplicationFactor, "the replication factor must be 1 to %d, not %d", model.MaxReplicas, factor)
	case factor > len(l.hosts):
		return nil, kafka.Errorf(kerr.InvalidReplicationFactor,
			"the replication factor is %d, but only %d brokers take new replicas", factor, len(l.hosts))
	case !slices.ContainsFunc(l.hosts, func(h *host) bool { return h.usable }):
		return nil, kafka.Errorf(kerr.InvalidReplicationFactor, "no broker that takes new replicas is running")
	}
	assignment := make([][]kafka.NodeID, count)
	for i := range assignment {
		for range factor {
			node, _ := l.pick(assignment[i], (image.PartitionCount()+i)/len(l.hosts))
			assignment[i] = append(assignment[i], node)
		}
		l.count(assignment[i], true)
	}
	return assignment, nil
}
