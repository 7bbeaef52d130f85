//go:build outside

package differential

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func scripts() []script {
	about := func(keys ...kmsg.Key) []kmsg.Key { return keys }
	membership := about(kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup, kmsg.DescribeGroups, kmsg.ListGroups, kmsg.DeleteGroups)
	consumers := about(kmsg.ConsumerGroupHeartbeat, kmsg.ConsumerGroupDescribe)
	oldFlow := about(kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn)
	return slices.Concat([]script{
		{name: "produce", play: producing, about: about(kmsg.Produce)},
		{name: "produce-old", play: producingTooOld},
		{name: "recompress", play: recompressing},
		{name: "batches", play: badBatches, about: about(kmsg.Produce)},
		{name: "idempotence", play: idempotence, about: about(kmsg.Produce, kmsg.InitProducerID)},
		{name: "fetch", play: fetching, about: about(kmsg.Fetch)},
		{name: "sessions", play: fetchSessions, about: about(kmsg.Fetch)},
		{name: "offsets", play: lookingUpOffsets, about: about(kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch, kmsg.DeleteRecords)},
		{name: "bucket", play: readingFromTheBucket},
		{name: "compaction", play: compaction},
		{name: "keyless", play: compactingWithoutKeys},
		{name: "tombstones", play: expiringTombstones},

		{name: "coordinators", play: findingCoordinators, about: about(kmsg.FindCoordinator)},
		{name: "join", play: joiningAlone, about: membership},
		{name: "rebalance", play: rebalancing, about: membership},
		{name: "static", play: staticMembers, about: about(kmsg.JoinGroup, kmsg.LeaveGroup)},
		{name: "commit", play: committing, about: about(kmsg.OffsetCommit, kmsg.OffsetFetch)},
		{name: "offset-delete", play: deletingOffsets},
		{name: "heartbeats", play: refusingHeartbeats, about: consumers},
		{name: "reconcile", play: reconciling, about: consumers},
		{name: "static-consumers", play: staticConsumers, about: consumers},
		{name: "patterns", play: subscribingByPattern},
		{name: "migration", play: migrating, about: consumers},

		{name: "old-flow", play: oldTransactions, about: oldFlow},
		{name: "new-flow", play: newTransactions},
		{name: "fencing", play: fencing, about: oldFlow},
		{name: "txn-writes", play: transactionalWrites, about: about(kmsg.Produce)},
		{name: "txn-late", play: lateWrites},
		{name: "txn-offsets", play: transactionalOffsets, about: about(kmsg.TxnOffsetCommit, kmsg.OffsetFetch)},
		{name: "txn-timeout", play: transactionTimeouts, about: about(kmsg.EndTxn)},
		{name: "txn-abort", play: abortingByHand, about: about(kmsg.WriteTxnMarkers)},
		{name: "txn-list", play: listingTransactions, about: about(kmsg.ListTransactions)},

		{name: "versions", play: negotiating, about: about(kmsg.ApiVersions)},
		{name: "metadata", play: describingTopics, about: about(kmsg.Metadata)},
		{name: "pages", play: pagingPartitions},
		{name: "create", play: creatingTopics, about: about(kmsg.CreateTopics)},
		{name: "delete", play: deletingTopics, about: about(kmsg.DeleteTopics)},
		{name: "grow", play: growingTopics, about: about(kmsg.CreatePartitions)},
		{name: "describe-configs", play: describingConfigs, about: about(kmsg.DescribeConfigs)},
		{name: "alter-configs", play: alteringConfigs, about: about(kmsg.IncrementalAlterConfigs)},
		{name: "replace-configs", play: replacingConfigs, about: about(kmsg.AlterConfigs)},
		{name: "config-values", play: configValues},
		{name: "broker-configs", play: alteringBrokers, alone: true},
		{name: "group-configs", play: configuringGroups},
		{name: "resources", play: listingResources, about: about(kmsg.ListConfigResources)},
		{name: "features", play: updatingFeatures, about: about(kmsg.UpdateFeatures)},
		{name: "folders", play: movingBetweenFolders, about: about(kmsg.AlterReplicaLogDirs)},
		{name: "cluster", play: describingTheCluster, about: about(kmsg.DescribeCluster, kmsg.DescribeLogDirs, kmsg.DescribeQuorum)},
		{name: "placement", play: movingPartitions, about: about(kmsg.ElectLeaders, kmsg.AlterPartitionAssignments)},
		{name: "nodes", play: changingNodes, about: about(kmsg.AddRaftVoter)},

		{name: "acls", play: managingACLs, about: about(kmsg.CreateACLs, kmsg.DescribeACLs, kmsg.DeleteACLs)},
		{name: "logins", play: loggingIn, about: about(kmsg.SASLHandshake, kmsg.SASLAuthenticate)},
		{name: "users", play: managingUsers},
		{name: "quotas", play: managingQuotas, about: about(kmsg.AlterClientQuotas, kmsg.DescribeClientQuotas)},
	}, accessScripts(), randomScripts())
}
