package api

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/broker/txn/relay"
)

// endpoint is one Kafka request. The table of them drives dispatch, authorization, ApiVersions and docs/apis.md.
type endpoint struct {
	key      kmsg.Key
	min, max int16
	// frameBytes is the largest request that is read.
	frameBytes int
	// handle is nil for Produce and Fetch, which a connection serves itself.
	handle func(*Server, *call, kmsg.Request) kmsg.Response
	access access
	// flexibleFrom is the first version with compact lengths and tagged fields.
	flexibleFrom int16
}

// row makes the endpoint of a handler. Handlers run one at a time for each connection, and may block.
func row[R kmsg.Request](minVersion, maxVersion int16, frameBytes int, handler func(*Server, *call, R) kmsg.Response, rule access) endpoint {
	var request R // Key does not look at its receiver
	return endpoint{key: kmsg.Key(request.Key()), min: minVersion, max: maxVersion, frameBytes: frameBytes, access: rule,
		handle: func(s *Server, c *call, request kmsg.Request) kmsg.Response { return handler(s, c, request.(R)) }}
}

func table() []endpoint {
	return []endpoint{
		{key: kmsg.Produce, min: 3, max: 13, access: each(toWriteTopic, toWriteTxnID)},
		{key: kmsg.Fetch, min: 4, max: 18, frameBytes: listFrameBytes, access: each(toReadTopic)},
		row(1, 11, listFrameBytes, (*Server).listOffsets, each(toDescribeTopic)),
		row(0, 5, controlFrameBytes, (*Server).apiVersions, noACL()),
		row(0, 2, listFrameBytes, (*Server).deleteRecords, each(toDeleteTopic).audited()),
		row(0, 5, controlFrameBytes, (*Server).initProducerID, each(toWriteTxnID, toWriteTopic).or(toWriteIdempotently)),
		row(2, 4, listFrameBytes, (*Server).offsetForLeaderEpoch, each(toDescribeTopic).or(toActAsCluster)),

		row(0, 6, controlFrameBytes, (*Server).findCoordinator, each(toDescribeGroup, toDescribeTxnID)),
		row(0, 9, listFrameBytes, (*Server).joinGroup, gate(toReadGroup)),
		row(0, 5, listFrameBytes, (*Server).syncGroup, gate(toReadGroup)),
		row(0, 4, controlFrameBytes, (*Server).heartbeat, gate(toReadGroup)),
		row(0, 5, listFrameBytes, (*Server).leaveGroup, gate(toReadGroup)),
		row(0, 1, listFrameBytes, (*Server).consumerGroupHeartbeat, gate(toReadGroup).each(toDescribeTopic)),
		row(0, 1, controlFrameBytes, (*Server).consumerGroupDescribe, each(toDescribeGroup, toDescribeTopic)),
		row(2, 10, listFrameBytes, (*Server).offsetCommit, each(toReadGroup, toReadTopic)),
		row(1, 10, listFrameBytes, (*Server).offsetFetch, each(toDescribeGroup, toDescribeTopic)),
		row(0, 6, controlFrameBytes, (*Server).describeGroups, each(toDescribeGroup)),
		row(0, 5, controlFrameBytes, (*Server).listGroups, each(toDescribeGroup).or(toDescribeCluster)),
		row(0, 3, controlFrameBytes, (*Server).deleteGroups, each(toDeleteGroup).audited()),
		row(0, 0, listFrameBytes, (*Server).offsetDelete, gate(toDeleteGroup).each(toReadTopic).audited()),

		row(0, 3, listFrameBytes, (*Server).addPartitionsToTxn, each(toWriteTxnID, toWriteTopic)),
		row(0, 4, controlFrameBytes, (*Server).addOffsetsToTxn, gate(toWriteTxnID, toReadGroup)),
		row(0, 6, listFrameBytes, (*Server).txnOffsetCommit, each(toWriteTxnID, toReadGroup, toReadTopic)),
		row(0, 5, controlFrameBytes, (*Server).endTxn, gate(toWriteTxnID)),
		row(1, 2, controlFrameBytes, (*Server).abortTransactions, each(toAlterCluster).or(toActAsCluster).audited()),
		row(0, 0, controlFrameBytes, (*Server).describeProducers, each(toReadTopic)),
		row(0, 0, controlFrameBytes, (*Server).describeTransactions, each(toDescribeTxnID, toDescribeTopic)),
		row(0, 2, controlFrameBytes, (*Server).listTransactions, each(toDescribeTxnID)),

		row(0, 13, listFrameBytes, (*Server).describeMetadata, each(toDescribeTopic, toCreateTopic)),
		row(0, 0, listFrameBytes, (*Server).describeTopicPartitions, each(toDescribeTopic)),
		row(2, 7, listFrameBytes, (*Server).createTopics, each(toCreateTopic).or(toCreateInCluster).audited()),
		row(1, 6, controlFrameBytes, (*Server).deleteTopics, each(toDeleteTopic).or(toDeleteInCluster).audited()),
		row(0, 3, controlFrameBytes, (*Server).createPartitions, each(toAlterTopic).audited()),
		row(1, 4, listFrameBytes, (*Server).describeConfigs, each(toDescribeTopicConfigs, toDescribeGroupConfigs, toDescribeClusterConfigs)),
		row(0, 2, listFrameBytes, (*Server).alterConfigs, each(toAlterTopicConfigs, toAlterGroupConfigs, toAlterClusterConfigs).audited()),
		row(0, 1, listFrameBytes, (*Server).incrementalAlterConfigs, each(toAlterTopicConfigs, toAlterGroupConfigs, toAlterClusterConfigs).audited()),
		row(0, 1, controlFrameBytes, (*Server).listConfigResources, gate(toDescribeClusterConfigs)),
		row(0, 1, controlFrameBytes, (*Server).describeClientQuotas, gate(toDescribeClusterConfigs)),
		row(0, 1, controlFrameBytes, (*Server).alterClientQuotas, each(toAlterClusterConfigs).audited()),
		row(0, 2, controlFrameBytes, (*Server).updateFeatures, gate(toAlterCluster).audited()),
		row(0, 2, controlFrameBytes, (*Server).describeCluster, noACL()),
		row(1, 5, listFrameBytes, (*Server).describeLogDirs, gate(toDescribeCluster)),
		row(1, 2, listFrameBytes, (*Server).alterReplicaLogDirs, each(toAlterCluster)),
		row(0, 2, listFrameBytes, (*Server).electLeaders, each(toAlterCluster).audited()),
		row(0, 1, listFrameBytes, (*Server).alterPartitionReassignments, each(toAlterCluster).audited()),
		row(0, 0, listFrameBytes, (*Server).listPartitionReassignments, gate(toDescribeCluster)),
		row(0, 0, controlFrameBytes, (*Server).unregisterBroker, gate(toAlterCluster).audited()),
		row(0, 2, controlFrameBytes, (*Server).describeQuorum, gate(toDescribeCluster)),
		row(0, 1, controlFrameBytes, (*Server).addRaftVoter, gate(toAlterCluster).audited()),
		row(0, 0, controlFrameBytes, (*Server).removeRaftVoter, gate(toAlterCluster).audited()),

		row(0, 1, controlFrameBytes, (*Server).saslHandshake, noACL()),
		row(0, 2, controlFrameBytes, (*Server).saslAuthenticate, noACL()),
		row(0, 0, controlFrameBytes, (*Server).describeUserCredentials, gate(toDescribeCluster)),
		row(0, 0, controlFrameBytes, (*Server).alterUserCredentials, each(toAlterCluster).audited()),

		row(1, 3, controlFrameBytes, (*Server).describeACLs, each(toDescribeCluster)),
		row(1, 3, controlFrameBytes, (*Server).createACLs, each(toAlterCluster).audited()),
		row(1, 3, controlFrameBytes, (*Server).deleteACLs, each(toAlterCluster).audited()),
	}
}

// peerTable is all that the peer listener serves. Only nodes can reach it.
func peerTable() []endpoint {
	return []endpoint{
		{key: kmsg.Fetch, min: 4, max: 18, frameBytes: listFrameBytes, access: noACL()},
		row(relay.AddPartitionsVersion, relay.AddPartitionsVersion, listFrameBytes, (*Server).addPartitionsForLeader, noACL()),
		row(relay.WriteMarkersVersion, relay.WriteMarkersVersion, listFrameBytes, (*Server).writeTxnMarkers, noACL()),
	}
}

func indexByKey(endpoints []endpoint) []*endpoint {
	byKey := make([]*endpoint, kmsg.MaxKey+1)
	for _, e := range endpoints {
		if !e.access.declared() {
			panic(e.key.Name() + " has no rule of access")
		}
		request := e.key.Request()
		for request.SetVersion(0); !request.IsFlexible() && e.flexibleFrom <= e.max; request.SetVersion(e.flexibleFrom) {
			e.flexibleFrom++
		}
		byKey[e.key] = &e
	}
	return byKey
}
