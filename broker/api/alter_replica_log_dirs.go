// AlterReplicaLogDirs, versions 1 and 2. There is one folder, so a replica is either where it is asked to be or
// cannot get there.

package api

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn"
	"varve/wire/kafka"
)

func (s *Server) alterReplicaLogDirs(c *call, req *kmsg.AlterReplicaLogDirsRequest) kmsg.Response {
	denial := s.authorizeOnCluster(c, toAlterCluster)
	var asked []txn.Partition
	folders := map[txn.Partition]string{}
	for _, dir := range req.Dirs {
		for _, topic := range dir.Topics {
			asked = appendPartitions(asked, topic.Topic, topic.Partitions)
			for _, index := range topic.Partitions {
				folders[txn.Partition{Topic: topic.Topic, Index: index}] = dir.Dir
			}
		}
	}
	resp := kmsg.NewPtrAlterReplicaLogDirsResponse()
	resp.Topics = txn.ByTopic(firstOfEach(asked, itself), func(topic string, indexes []int32) kmsg.AlterReplicaLogDirsResponseTopic {
		answer := kmsg.AlterReplicaLogDirsResponseTopic{Topic: topic}
		for _, index := range indexes {
			err := denial
			if err == nil {
				err = s.checkReplicaIn(folders[txn.Partition{Topic: topic, Index: index}], topic, index)
			}
			answer.Partitions = append(answer.Partitions, kmsg.AlterReplicaLogDirsResponseTopicPartition{Partition: index, ErrorCode: kafka.Code(err)})
		}
		return answer
	})
	return resp
}

func (s *Server) checkReplicaIn(folder, topic string, index int32) error {
	if folder != s.logDir {
		return kerr.LogDirNotFound
	}
	partition, err := s.localReplica(topic, index)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return err
	}
	if err != nil || partition.Status().State == nil {
		return kerr.ReplicaNotAvailable // on which the tool asks again, until a reassignment has brought the replica
	}
	if partition.Status().Failure != nil {
		return kerr.KafkaStorageError
	}
	return nil
}
