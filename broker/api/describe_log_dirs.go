// DescribeLogDirs, versions 1 to 5.
//
// Departure from Kafka: there is always one folder, and a replica whose log has failed is left out of it.

package api

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/commitlog/disk"
)

func (s *Server) describeLogDirs(_ *call, req *kmsg.DescribeLogDirsRequest) kmsg.Response {
	dir := kmsg.NewDescribeLogDirsResponseDir()
	dir.Dir, dir.IsCordoned = s.logDir, isDraining(s.metadata.Image(), s.settings.NodeID)
	if total, free, err := disk.Space(s.logDir); err != nil {
		dir.ErrorCode = kerr.KafkaStorageError.Code
	} else {
		dir.TotalBytes, dir.UsableBytes = total, free
	}
	asked := map[namedPartition]bool{}
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			asked[namedPartition{t.Topic, index}] = true
		}
	}
	for _, p := range s.replicas.Partitions() {
		status := p.Status()
		if status.State == nil || status.Failure != nil || req.Topics != nil && !asked[namedPartition{status.State.Topic, status.State.Index}] {
			continue
		}
		if len(dir.Topics) == 0 || dir.Topics[len(dir.Topics)-1].Topic != status.State.Topic {
			dir.Topics = append(dir.Topics, kmsg.DescribeLogDirsResponseDirTopic{Topic: status.State.Topic})
		}
		topic := &dir.Topics[len(dir.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.DescribeLogDirsResponseDirTopicPartition{
			Partition: status.State.Index, Size: status.LocalBytes, OffsetLag: int64(max(status.HighWatermark-status.End, 0)),
		})
	}
	resp := req.ResponseKind().(*kmsg.DescribeLogDirsResponse)
	resp.Dirs = []kmsg.DescribeLogDirsResponseDir{dir}
	return resp
}
