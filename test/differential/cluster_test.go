//go:build outside

package differential

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func negotiating(c *client) {
	hello := func(change func(*kmsg.ApiVersionsRequest)) *kmsg.ApiVersionsRequest {
		return with(&kmsg.ApiVersionsRequest{ClientSoftwareName: "suite", ClientSoftwareVersion: "1.0", NodeID: -1}, change)
	}
	c.ask("a client says hello", hello(func(*kmsg.ApiVersionsRequest) {}))
	c.ask("the client's name is illegal", hello(func(r *kmsg.ApiVersionsRequest) { r.ClientSoftwareName = "a b" }))
	c.ask("the client's version is empty", hello(func(r *kmsg.ApiVersionsRequest) { r.ClientSoftwareVersion = "" }))
	c.ask("the node is the one expected", hello(func(r *kmsg.ApiVersionsRequest) { r.ClusterID, r.NodeID = &c.broker.clusterID, 1 }))
	c.ask("another node is expected", hello(func(r *kmsg.ApiVersionsRequest) { r.ClusterID, r.NodeID = &c.broker.clusterID, 2 }))
	c.ask("another cluster is expected", hello(func(r *kmsg.ApiVersionsRequest) { r.ClusterID, r.NodeID = new("other"), 1 }))
	c.ask("a node is expected but no cluster", hello(func(r *kmsg.ApiVersionsRequest) { r.NodeID = 1 }))
	c.ask("a cluster is expected but no node", hello(func(r *kmsg.ApiVersionsRequest) { r.ClusterID = &c.broker.clusterID }))
}

func describingTheCluster(c *client) {
	c.ask("brokers are asked for", &kmsg.DescribeClusterRequest{EndpointType: 1})
	c.ask("everything is asked for", &kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true, IncludeFencedBrokers: true})
	c.ask("controllers are asked for", &kmsg.DescribeClusterRequest{EndpointType: 2})
	c.ask("the type of endpoint is unknown", &kmsg.DescribeClusterRequest{EndpointType: 9})

	t := c.createTopic("t", 2)
	c.peek(t.produce(0, c.records(0, "a", "b")))
	c.list("all partitions are asked for", &kmsg.DescribeLogDirsRequest{})
	c.ask("no partition is asked for", &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{}})
	c.ask("some partitions are asked for", &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{
		{Topic: t.name, Partitions: []int32{0, 0, 5}}, {Topic: c.name("missing"), Partitions: []int32{0}},
	}})

	quorum := func(name string, index int32) *kmsg.DescribeQuorumRequest {
		return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: name, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: index}}}}}
	}
	c.ask("the quorum is asked for", quorum("__cluster_metadata", 0))
	c.ask("the partition is another", quorum("__cluster_metadata", 1))
	c.ask("the topic is another", quorum(t.name, 0))
	c.ask("no topic is named", &kmsg.DescribeQuorumRequest{})
}

func movingPartitions(c *client) {
	t := c.createTopic("t", 2)
	for _, kind := range []int8{0, 1, 9} {
		when := fmt.Sprint("the type of election is ", kind)
		c.ask(when, &kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: patientMillis, Topics: []kmsg.ElectLeadersRequestTopic{
			{Topic: t.name, Partitions: []int32{0, 5}}, {Topic: c.name("missing"), Partitions: []int32{0}},
		}})
		c.list("all partitions are to have an election: "+when, &kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: patientMillis})
	}
	c.ask("no partition is named", &kmsg.ElectLeadersRequest{TimeoutMillis: patientMillis, Topics: []kmsg.ElectLeadersRequestTopic{}})

	move := func(name string, index int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
		return &kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: patientMillis, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: index, Replicas: replicas}}},
		}}
	}
	for _, replicas := range [][]int32{{1}, {}, {9}, {1, 1}, {-1}} {
		c.ask(fmt.Sprint("the replicas are ", replicas), move(t.name, 0, replicas))
	}
	c.ask("no move is there to cancel", move(t.name, 0, nil))
	c.ask("the partition is missing", move(t.name, 5, []int32{1}))
	c.ask("the topic is missing", move(c.name("missing"), 0, []int32{1}))
	c.ask("the number of replicas may not change", with(move(t.name, 0, []int32{1, 9}), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.AllowReplicationFactorChange = false }))
	c.ask("a partition is to be moved twice", with(move(t.name, 0, []int32{1}), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.Topics = twice(r.Topics) }))
	c.ask("all moves are asked for", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patientMillis})
	c.ask("some moves are asked for", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{
		{Topic: t.name, Partitions: []int32{0, 5}}, {Topic: c.name("missing"), Partitions: []int32{0}},
	}})
	c.ask("nothing has moved", metadata(t.name))
}

// changingNodes sends only requests that must be refused, since each side has one node.
func changingNodes(c *client) {
	c.ask("the broker is unknown", &kmsg.UnregisterBrokerRequest{BrokerID: 9})
	add := func(cluster *string, id int32) *kmsg.AddRaftVoterRequest {
		return &kmsg.AddRaftVoterRequest{ClusterID: cluster, TimeoutMillis: patientMillis, VoterID: id, VoterDirectoryID: [16]byte{1}, AckWhenCommitted: true}
	}
	c.ask("the cluster is another", add(new("other"), 9))
	c.ask("the voter's id is negative", add(&c.broker.clusterID, -1))
	c.ask("the cluster is another", &kmsg.RemoveRaftVoterRequest{ClusterID: new("other"), VoterID: 9, VoterDirectoryID: [16]byte{1}})
	c.ask("the voter's id is negative", &kmsg.RemoveRaftVoterRequest{ClusterID: &c.broker.clusterID, VoterID: -1, VoterDirectoryID: [16]byte{1}})
}

func updatingFeatures(c *client) {
	const upgrade, downgrade = 1, 2
	update := func(when string, updates ...kmsg.UpdateFeaturesRequestFeatureUpdate) {
		c.ask(when, &kmsg.UpdateFeaturesRequest{TimeoutMillis: patientMillis, FeatureUpdates: updates, ValidateOnly: true})
	}
	to := func(name string, level int16, kind int8) kmsg.UpdateFeaturesRequestFeatureUpdate {
		return kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: name, MaxVersionLevel: level, UpgradeType: kind}
	}
	update("nothing is named")
	update("the level stays", to("transaction.version", 2, upgrade))
	update("the level is too high", to("transaction.version", 9, upgrade))
	update("the level is negative", to("transaction.version", -1, upgrade))
	update("an upgrade goes down", to("transaction.version", 1, upgrade))
	update("the feature is unknown", to("nonsense", 1, upgrade))
	update("an unknown feature is turned off", to("nonsense", 0, downgrade))
	update("one of two is bad", to("transaction.version", 2, upgrade), to("nonsense", 1, upgrade))
	update("the type of upgrade is unknown", to("transaction.version", 2, 9))
	if c.versions[kmsg.UpdateFeatures] >= 1 { // version 0 cannot merely validate
		update("a level is lowered", to("transaction.version", 1, downgrade))
	}
}

func movingBetweenFolders(c *client) {
	t := c.createTopic("t", 1)
	own := c.peek(&kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: []int32{0}}}}).(*kmsg.DescribeLogDirsResponse).Dirs[0].Dir
	move := func(when, dir, name string, indexes ...int32) {
		c.ask(when, &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
			{Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: name, Partitions: indexes}}},
		}})
	}
	move("the replica is there already", own, t.name, 0, 0)
	move("the folder is unknown", own+"-other", t.name, 0)
	move("the partition is missing", own, t.name, 5)
	move("the topic is missing", own, c.name("missing"), 0)
}
