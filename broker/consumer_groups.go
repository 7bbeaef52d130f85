package broker

import (
	"iter"
	"sync/atomic"

	"varve/broker/group/consumer"
	"varve/metadata/model"
	"varve/wire/kafka"
)

func (n *Node) consumerRules(group string) consumer.Rules {
	own := n.settings.Group(n.metadata.Image().GroupConfig(group))
	return consumer.Rules{
		SessionTimeout: own.SessionTimeout, HeartbeatInterval: own.HeartbeatInterval, AssignmentInterval: own.AssignmentInterval,
		MaxSize: n.settings.ConsumerGroups.MaxSize, Assignors: n.settings.ConsumerGroups.Assignors,
	}
}

// followTopics returns a source of the present topics. Their version is the revision of their last change, so that
// groups need not look again after an election or an upload.
func (n *Node) followTopics() func() consumer.Topics {
	var version atomic.Int64
	n.metadata.Follow(func(image *model.Image, change model.Change) {
		if change.Full || len(change.Topics) > 0 {
			version.Store(image.Revision())
		}
	})
	return func() consumer.Topics {
		t := imageTopics{version: version.Load()}
		t.image = n.metadata.Image() // read second, so that it is never older than the version
		return t
	}
}

type imageTopics struct {
	image   *model.Image
	version int64
}

func (t imageTopics) Version() int64 { return t.version }

func (t imageTopics) Find(name string) (kafka.TopicID, int32) {
	if topic := t.image.Topic(name); topic != nil {
		return topic.ID, topic.Partitions
	}
	return kafka.TopicID{}, 0
}

func (t imageTopics) Name(id kafka.TopicID) string {
	if topic := t.image.TopicByID(id); topic != nil {
		return topic.Name
	}
	return ""
}

func (t imageTopics) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for topic := range t.image.Topics() {
			if !yield(topic.Name) {
				return
			}
		}
	}
}
