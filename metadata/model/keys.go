package model

import (
	"strconv"

	"varve/wire/kafka"
)

// Prefix starts every key that the read-only view shows.
const Prefix = "/varve/"

const (
	clusterKey         = Prefix + "cluster"
	controllerKey      = Prefix + "controller"
	votersKey          = Prefix + "voters"
	producerIDsKey     = Prefix + "producer-ids"
	brokersPrefix      = Prefix + "brokers/"
	livePrefix         = Prefix + "live/"
	configsPrefix      = Prefix + "configs/"
	groupConfigsPrefix = Prefix + "group-configs/"
	topicsPrefix       = Prefix + "topics/"
	partitionsPrefix   = Prefix + "partitions/"
	archivePrefix      = Prefix + "archive/"
	tombstonesPrefix   = Prefix + "tombstones/"

	defaultConfigName = "default"
)

func brokerKey(id kafka.NodeID) string { return brokersPrefix + strconv.Itoa(int(id)) }

// LiveKey names the key that lasts as long as the node's lease.
func LiveKey(id kafka.NodeID) string { return livePrefix + strconv.Itoa(int(id)) }

func configKey(id kafka.NodeID) string {
	if id == kafka.NoNode {
		return configsPrefix + defaultConfigName
	}
	return configsPrefix + strconv.Itoa(int(id))
}

func partitionKey(topic string, index int32) string {
	return partitionsPrefix + topic + "/" + strconv.Itoa(int(index))
}

func archiveKey(id kafka.PartitionID) string {
	return archivePrefix + id.Topic.String() + "/" + strconv.Itoa(int(id.Index))
}

func tombstoneKey(id kafka.TopicID) string { return tombstonesPrefix + id.String() }
