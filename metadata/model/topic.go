package model

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"varve/wire/kafka"
)

// CheckTopicName applies Kafka's rules, and refuses with INVALID_TOPIC_EXCEPTION.
func CheckTopicName(name string) error {
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("._-", r)
	}
	switch {
	case name == "" || name == "." || name == "..":
		return kafka.Errorf(kerr.InvalidTopicException, "a topic cannot be named %q", name)
	case len(name) > kafka.MaxTopicNameBytes:
		return kafka.Errorf(kerr.InvalidTopicException, "the topic name has %d characters, and the limit is %d", len(name), kafka.MaxTopicNameBytes)
	case strings.ContainsFunc(name, illegal):
		return kafka.Errorf(kerr.InvalidTopicException, "the topic name %q may hold only ASCII letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

// CheckNewTopic refuses a name that is illegal or taken. As in Kafka, names that differ only in '.' and '_' collide.
func CheckNewTopic(image *Image, name string) error {
	if err := CheckTopicName(name); err != nil {
		return err
	}
	if image.Topic(name) != nil {
		return kafka.Errorf(kerr.TopicAlreadyExists, "topic %q already exists", name)
	}
	stem, folded := collisionStem(name), strings.ReplaceAll(name, ".", "_")
	for other := range image.topics.from(stem) {
		if stem == name || !strings.HasPrefix(other.Name, stem) {
			break
		}
		if strings.ReplaceAll(other.Name, ".", "_") == folded {
			return kafka.Errorf(kerr.InvalidTopicException, "topic %q collides with %q: names may not differ only in '.' and '_'", name, other.Name)
		}
	}
	return nil
}

// collisionStem returns the start that the name shares with all names it could collide with.
func collisionStem(name string) string {
	if at := strings.IndexAny(name, "._"); at >= 0 {
		return name[:at]
	}
	return name
}

// CheckGrowth refuses, with INVALID_PARTITIONS, to take a topic from one partition count to another.
func CheckGrowth(image *Image, from, to int) error {
	switch {
	case to <= from && from == 0:
		return kafka.Errorf(kerr.InvalidPartitions, "a topic needs at least 1 partition, not %d", to)
	case to <= from:
		return kafka.Errorf(kerr.InvalidPartitions, "the topic has %d partitions, and %d would not be more", from, to)
	case to > MaxTopicPartitions:
		return kafka.Errorf(kerr.InvalidPartitions, "a topic can have %d partitions at most, not %d", MaxTopicPartitions, to)
	case image.PartitionCount()+to-from > MaxClusterPartitions:
		return kafka.Errorf(kerr.InvalidPartitions, "the cluster has %d partitions, and %d more would pass its limit of %d",
			image.PartitionCount(), to-from, MaxClusterPartitions)
	}
	return nil
}

// CreateTopic creates the topic, with one partition for each list of replicas, each led by its first usable replica.
func CreateTopic(image *Image, topic Topic, assignment [][]kafka.NodeID, minISR int) (Txn, error) {
	return createTopic(image, topic, assignment, minISR, func(*Partition) {})
}

// createTopic lets edit change each partition before it is written.
func createTopic(image *Image, topic Topic, assignment [][]kafka.NodeID, minISR int, edit func(*Partition)) (Txn, error) {
	if err := CheckNewTopic(image, topic.Name); err != nil {
		return Txn{}, err
	}
	if err := checkConfigSize(topic.Config); err != nil {
		return Txn{}, err
	}
	topic.Revision, topic.Partitions = 0, 0
	txn, err := addPartitions(image, &topic, assignment, minISR, edit)
	if stem := collisionStem(topic.Name); err == nil && stem != topic.Name {
		txn.Compares = append(txn.Compares, Compare{Key: topicsPrefix + stem, Revision: image.revision, Prefix: true})
	}
	return txn, err
}

// AddPartitions gives the topic one more partition for each list of replicas.
func AddPartitions(image *Image, topic *Topic, assignment [][]kafka.NodeID, minISR int) (Txn, error) {
	return addPartitions(image, topic, assignment, minISR, func(*Partition) {})
}

func addPartitions(image *Image, topic *Topic, assignment [][]kafka.NodeID, minISR int, edit func(*Partition)) (Txn, error) {
	if err := CheckGrowth(image, int(topic.Partitions), int(topic.Partitions)+len(assignment)); err != nil {
		return Txn{}, err
	}
	var txn Txn
	grown := *topic
	used := map[kafka.NodeID]bool{}
	for _, replicas := range assignment {
		if err := checkReplicas(image, replicas, nil); err != nil {
			return Txn{}, err
		}
		if len(replicas) != len(assignment[0]) {
			return Txn{}, kafka.Errorf(kerr.InvalidReplicaAssignment, "the replica lists %v and %v differ in length", assignment[0], replicas)
		}
		isr := slices.DeleteFunc(slices.Clone(replicas), func(node kafka.NodeID) bool { return !image.Usable(node) })
		if len(isr) == 0 {
			return Txn{}, kafka.Errorf(kerr.InvalidReplicaAssignment, "none of the brokers %v is running", replicas)
		}
		p := Partition{
			Index: grown.Partitions, TopicID: topic.ID, Leader: isr[0], Replicas: replicas, ISR: isr, MinISR: max(1, min(minISR, len(replicas))),
		}
		edit(&p)
		txn.put(partitionKey(topic.Name, p.Index), p)
		grown.Partitions++
		for _, node := range replicas {
			used[node] = true
		}
	}
	txn.dependOn(image, slices.Sorted(maps.Keys(used))...)
	txn.compare(topicsPrefix+topic.Name, topic.Revision)
	txn.put(topicsPrefix+topic.Name, grown)
	return txn, nil
}

// checkReplicas requires those that are not among the present replicas to be brokers that take new ones.
func checkReplicas(image *Image, replicas, present []kafka.NodeID) error {
	if len(replicas) == 0 || len(replicas) > MaxReplicas {
		return kafka.Errorf(kerr.InvalidReplicaAssignment, "a partition needs 1 to %d replicas, not %d", MaxReplicas, len(replicas))
	}
	if hasRepeats(replicas) {
		return kafka.Errorf(kerr.InvalidReplicaAssignment, "the replica list %v names a broker twice", replicas)
	}
	for _, node := range Without(replicas, present...) {
		switch broker := image.Broker(node); {
		case broker == nil:
			return kafka.Errorf(kerr.InvalidReplicaAssignment, "broker %d is not registered", node)
		case broker.ControllerOnly:
			return kafka.Errorf(kerr.InvalidReplicaAssignment, "node %d is a controller that holds no partitions", node)
		case broker.Draining:
			return kafka.Errorf(kerr.InvalidReplicaAssignment, "broker %d is draining and takes no new replicas", node)
		}
	}
	return nil
}

// SetTopicConfig replaces the settings that are set on the topic.
func SetTopicConfig(topic *Topic, config map[string]string) (Txn, error) {
	var txn Txn
	if err := checkConfigSize(config); err != nil {
		return txn, err
	}
	next := *topic
	next.Config = config
	txn.compare(topicsPrefix+topic.Name, topic.Revision)
	txn.put(topicsPrefix+topic.Name, next)
	return txn, nil
}

// DeleteTopic removes the topic, its partitions and their archive pointers, and leaves a tombstone.
func DeleteTopic(topic *Topic, now time.Time) Txn {
	txn := Txn{Deletes: []Delete{
		{Key: topicsPrefix + topic.Name},
		{Key: partitionsPrefix + topic.Name + "/", Prefix: true},
		{Key: archivePrefix + topic.ID.String() + "/", Prefix: true},
	}}
	txn.compare(topicsPrefix+topic.Name, topic.Revision)
	txn.put(tombstoneKey(topic.ID), Tombstone{Name: topic.Name, Partitions: topic.Partitions, Time: now.UTC()})
	return txn
}

// ForgetTombstone says that a deleted topic's objects are gone from the bucket.
func ForgetTombstone(image *Image, id kafka.TopicID) Txn {
	var txn Txn
	if tombstone := image.Tombstone(id); tombstone != nil {
		txn.compare(tombstoneKey(id), tombstone.Revision)
		txn.Deletes = []Delete{{Key: tombstoneKey(id)}}
	}
	return txn
}
