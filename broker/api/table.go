package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn/relay"
)

// endpoint is one Kafka request. The table of them drives dispatch, ApiVersions and docs/apis.md.
type endpoint struct {
	key      kmsg.Key
	min, max int16
	// frameBytes is the largest request that is read.
	frameBytes int
	// handle is nil for Produce and Fetch, which a connection serves itself.
	handle func(*Server, *call, kmsg.Request) kmsg.Response
	// flexibleFrom is the first version with compact lengths and tagged fields.
	flexibleFrom int16
}

// row makes the endpoint of a handler. Handlers run one at a time for each connection, and may block.
func row[R kmsg.Request](minVersion, maxVersion int16, frameBytes int, handler func(*Server, *call, R) kmsg.Response) endpoint {
	var request R // Key does not look at its receiver
	return endpoint{key: kmsg.Key(request.Key()), min: minVersion, max: maxVersion, frameBytes: frameBytes,
		handle: func(s *Server, c *call, request kmsg.Request) kmsg.Response { return handler(s, c, request.(R)) }}
}

func table() []endpoint {
	return []endpoint{
		{key: kmsg.Produce, min: 3, max: 13},
		{key: kmsg.Fetch, min: 4, max: 18, frameBytes: listFrameBytes},
		row(1, 11, listFrameBytes, (*Server).listOffsets),
		row(0, 5, controlFrameBytes, (*Server).apiVersions),
		row(0, 2, listFrameBytes, (*Server).deleteRecords),
		row(0, 5, controlFrameBytes, (*Server).initProducerID),
		row(2, 4, listFrameBytes, (*Server).offsetForLeaderEpoch),

		row(0, 6, controlFrameBytes, (*Server).findCoordinator),
		row(0, 9, listFrameBytes, (*Server).joinGroup),
		row(0, 5, listFrameBytes, (*Server).syncGroup),
		row(0, 4, controlFrameBytes, (*Server).heartbeat),
		row(0, 5, listFrameBytes, (*Server).leaveGroup),
		row(0, 1, listFrameBytes, (*Server).consumerGroupHeartbeat),
		row(0, 1, controlFrameBytes, (*Server).consumerGroupDescribe),
		row(2, 10, listFrameBytes, (*Server).offsetCommit),
		row(1, 10, listFrameBytes, (*Server).offsetFetch),
		row(0, 6, controlFrameBytes, (*Server).describeGroups),
		row(0, 5, controlFrameBytes, (*Server).listGroups),
		row(0, 3, controlFrameBytes, (*Server).deleteGroups),
		row(0, 0, listFrameBytes, (*Server).offsetDelete),

		row(0, 3, listFrameBytes, (*Server).addPartitionsToTxn),
		row(0, 4, controlFrameBytes, (*Server).addOffsetsToTxn),
		row(0, 6, listFrameBytes, (*Server).txnOffsetCommit),
		row(0, 5, controlFrameBytes, (*Server).endTxn),
		row(1, 2, controlFrameBytes, (*Server).abortTransactions),
		row(0, 0, controlFrameBytes, (*Server).describeProducers),
		row(0, 0, controlFrameBytes, (*Server).describeTransactions),
		row(0, 2, controlFrameBytes, (*Server).listTransactions),

		row(0, 13, listFrameBytes, (*Server).describeMetadata),
		row(0, 0, listFrameBytes, (*Server).describeTopicPartitions),
		row(2, 7, listFrameBytes, (*Server).createTopics),
		row(1, 6, controlFrameBytes, (*Server).deleteTopics),
		row(0, 3, controlFrameBytes, (*Server).createPartitions),
		row(1, 4, listFrameBytes, (*Server).describeConfigs),
		row(0, 2, listFrameBytes, (*Server).alterConfigs),
		row(0, 1, listFrameBytes, (*Server).incrementalAlterConfigs),
		row(0, 1, controlFrameBytes, (*Server).listConfigResources),
		row(0, 2, controlFrameBytes, (*Server).updateFeatures),
		row(0, 2, controlFrameBytes, (*Server).describeCluster),
		row(1, 5, listFrameBytes, (*Server).describeLogDirs),
		row(1, 2, listFrameBytes, (*Server).alterReplicaLogDirs),
		row(0, 2, listFrameBytes, (*Server).electLeaders),
		row(0, 1, listFrameBytes, (*Server).alterPartitionReassignments),
		row(0, 0, listFrameBytes, (*Server).listPartitionReassignments),
		row(0, 0, controlFrameBytes, (*Server).unregisterBroker),
		row(0, 2, controlFrameBytes, (*Server).describeQuorum),
		row(0, 1, controlFrameBytes, (*Server).addRaftVoter),
		row(0, 0, controlFrameBytes, (*Server).removeRaftVoter),
	}
}

// peerTable is all that the peer listener serves.
func peerTable() []endpoint {
	return []endpoint{
		{key: kmsg.Fetch, min: 4, max: 18, frameBytes: listFrameBytes},
		row(relay.AddPartitionsVersion, relay.AddPartitionsVersion, listFrameBytes, (*Server).addPartitionsForLeader),
		row(relay.WriteMarkersVersion, relay.WriteMarkersVersion, listFrameBytes, (*Server).writeTxnMarkers),
	}
}

func indexByKey(endpoints []endpoint) []*endpoint {
	byKey := make([]*endpoint, kmsg.MaxKey+1)
	for _, e := range endpoints {
		request := e.key.Request()
		for request.SetVersion(0); !request.IsFlexible() && e.flexibleFrom <= e.max; request.SetVersion(e.flexibleFrom) {
			e.flexibleFrom++
		}
		byKey[e.key] = &e
	}
	return byKey
}
