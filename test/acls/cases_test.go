package acls_test

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/wire/batch"
)

func sending(request kmsg.Request, needs ...string) trial {
	return trial{request: func() kmsg.Request { return request }, needs: needs}
}

// cases holds a use of each request for each of its needs. A request that is allowed may still fail for another cause.
func (w *world) cases() []trial {
	return slices.Concat(w.topicCases(), w.groupCases(), w.transactionCases(), configCases(), w.clusterCases())
}

func (w *world) producing(records batch.Batch, transactionalID *string) kmsg.Request {
	request := w.partition().ProduceRequest(records)
	request.Topics[0].TopicID, request.TransactionID = w.id, transactionalID
	return request
}

func (w *world) topicCases() []trial {
	fetch := w.partition().FetchRequest(0, 1<<20)
	fetch.Topics[0].TopicID, fetch.MaxWaitMillis = w.id, 0
	return []trial{
		sending(w.producing(record("a"), nil), "Write on Topic"),
		sending(fetch),
		sending(&kmsg.ListOffsetsRequest{ReplicaID: -1, Topics: []kmsg.ListOffsetsRequestTopic{
			{Topic: topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{Timestamp: fixture.Latest}}}}}),
		sending(&kmsg.OffsetForLeaderEpochRequest{Topics: []kmsg.OffsetForLeaderEpochRequestTopic{
			{Topic: topic, Partitions: make([]kmsg.OffsetForLeaderEpochRequestTopicPartition, 1)}}}),
		sending(&kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMs, Topics: []kmsg.DeleteRecordsRequestTopic{
			{Topic: topic, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 1)}}}),
		sending(&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}),
		sending(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new(topic)}}}, "Describe on Topic"),
		{request: func() kmsg.Request {
			return &kmsg.MetadataRequest{AllowAutoTopicCreation: true, Topics: []kmsg.MetadataRequestTopic{{Topic: new(w.fresh())}}}
		}},
		{request: func() kmsg.Request { return kmsg.NewPtrMetadataRequest() }, needs: []string{"Describe on Topic"},
			hidden: func(r kmsg.Response) bool { return len(r.(*kmsg.MetadataResponse).Topics) == 0 }},
		sending(&kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: topic}}}),
		{request: func() kmsg.Request { return kmsg.NewPtrDescribeTopicPartitionsRequest() }, hidden: func(r kmsg.Response) bool {
			page := r.(*kmsg.DescribeTopicPartitionsResponse)
			return len(page.Topics) == 0 && page.NextCursor == nil
		}},
		{request: func() kmsg.Request {
			return &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{{Topic: w.fresh(), NumPartitions: 1, ReplicationFactor: 1}}}
		}},
		sending(&kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: topic, Count: 1}}}),
		// An internal topic exists, as it must for the need to show, and outlasts the request.
		sending(&kmsg.DeleteTopicsRequest{TopicNames: []string{"__consumer_offsets"}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new("__consumer_offsets")}}}),
	}
}

func (w *world) groupCases() []trial {
	return []trial{
		sending(&kmsg.FindCoordinatorRequest{CoordinatorKey: group, CoordinatorKeys: []string{group}}, "Describe on Group"),
		sending(&kmsg.JoinGroupRequest{Group: group}),
		sending(&kmsg.SyncGroupRequest{Group: group}),
		sending(&kmsg.HeartbeatRequest{Group: group}),
		sending(&kmsg.LeaveGroupRequest{Group: group}),
		sending(joining("another", "second", topic)),
		{request: func() kmsg.Request {
			w.expect(1, joining(group, "first", topic)) // its session may have ended
			return &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}
		}},
		sending(&kmsg.OffsetCommitRequest{Group: group, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: topic, TopicID: w.id, Partitions: make([]kmsg.OffsetCommitRequestTopicPartition, 1)}}}),
		sending(&kmsg.OffsetFetchRequest{Group: group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}},
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, TopicID: w.id, Partitions: []int32{0}}}}}}),
		sending(&kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
			{Topic: topic, Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}}),
		sending(&kmsg.DescribeGroupsRequest{Groups: []string{group}}),
		sending(&kmsg.DeleteGroupsRequest{Groups: []string{"missing"}}),
		{request: func() kmsg.Request { return kmsg.NewPtrListGroupsRequest() },
			hidden: func(r kmsg.Response) bool { return len(r.(*kmsg.ListGroupsResponse).Groups) == 0 }},
	}
}

// transactionCases are of a producer that is not the transaction's, which therefore goes on.
func (w *world) transactionCases() []trial {
	const stranger = 1 << 40
	records := record("a")
	records.SetTransaction(stranger, 0, 0)
	find := sending(&kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: transaction, CoordinatorKeys: []string{transaction}}, "Describe on TransactionalId")
	find.from = 1
	return []trial{
		find,
		sending(w.producing(records, new(transaction))),
		sending(initProducer(new("another")), "Write on TransactionalId"),
		sending(initProducer(nil), "Write on Topic"),
		sending(&kmsg.AddPartitionsToTxnRequest{TransactionalID: transaction, ProducerID: stranger,
			Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: topic, Partitions: []int32{0}}}}),
		sending(&kmsg.AddOffsetsToTxnRequest{TransactionalID: transaction, ProducerID: stranger, Group: group}),
		sending(&kmsg.TxnOffsetCommitRequest{TransactionalID: transaction, ProducerID: stranger, Group: group, Topics: []kmsg.TxnOffsetCommitRequestTopic{
			{Topic: topic, TopicID: w.id, Partitions: make([]kmsg.TxnOffsetCommitRequestTopicPartition, 1)}}}),
		sending(&kmsg.EndTxnRequest{TransactionalID: transaction, ProducerID: stranger}),
		sending(&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{
			{ProducerID: stranger, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{0}}}}}}),
		{request: func() kmsg.Request { return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transaction}} },
			hidden: func(r kmsg.Response) bool {
				return len(r.(*kmsg.DescribeTransactionsResponse).TransactionStates[0].Topics) == 0
			}},
		{request: func() kmsg.Request { return kmsg.NewPtrListTransactionsRequest() },
			hidden: func(r kmsg.Response) bool { return len(r.(*kmsg.ListTransactionsResponse).TransactionStates) == 0 }},
	}
}

func configCases() (cases []trial) {
	for _, r := range []struct {
		kind     kmsg.ConfigResourceType
		name, on string
	}{
		{kmsg.ConfigResourceTypeTopic, topic, "Topic"}, {kmsg.ConfigResourceTypeGroupConfig, group, "Group"},
		{kmsg.ConfigResourceTypeBroker, "", "Cluster"}, {kmsg.ConfigResourceTypeBrokerLogger, "1", "Cluster"},
	} {
		cases = append(cases,
			sending(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name}}}, "DescribeConfigs on "+r.on),
			sending(&kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name}}}, "AlterConfigs on "+r.on),
			sending(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: r.kind, ResourceName: r.name}}}, "AlterConfigs on "+r.on))
	}
	return cases
}

func (w *world) clusterCases() (cases []trial) {
	for _, request := range []kmsg.Request{
		&kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1", NodeID: -1},
		kmsg.NewPtrSASLHandshakeRequest(), kmsg.NewPtrSASLAuthenticateRequest(),
		kmsg.NewPtrDescribeClusterRequest(), kmsg.NewPtrListConfigResourcesRequest(), kmsg.NewPtrUpdateFeaturesRequest(),
		&kmsg.ElectLeadersRequest{Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}, kmsg.NewPtrDescribeQuorumRequest(),
		kmsg.NewPtrAlterPartitionAssignmentsRequest(), kmsg.NewPtrListPartitionReassignmentsRequest(),
		&kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: []int32{0}}}}}},
		&kmsg.UnregisterBrokerRequest{BrokerID: 9}, &kmsg.AddRaftVoterRequest{VoterID: -1}, &kmsg.RemoveRaftVoterRequest{VoterID: -1},
		kmsg.NewPtrDescribeACLsRequest(), &kmsg.DeleteACLsRequest{Filters: make([]kmsg.DeleteACLsRequestFilter, 1)},
		&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{fixture.ACL(w.t, "somebody", "allow Read Topic none")}},
		kmsg.NewPtrDescribeUserSCRAMCredentialsRequest(),
		&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: "somebody", Mechanism: 1}}},
		kmsg.NewPtrDescribeClientQuotasRequest(),
		&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("somebody")}}}}},
	} {
		cases = append(cases, sending(request))
	}
	return append(cases, trial{request: func() kmsg.Request { return kmsg.NewPtrDescribeLogDirsRequest() }, // old versions have no code
		hidden: func(r kmsg.Response) bool { return len(r.(*kmsg.DescribeLogDirsResponse).Dirs) == 0 }})
}

func record(value string) batch.Batch {
	return batch.Build(batch.Record{Timestamp: 1_700_000_000_000, Key: []byte("key"), Value: []byte(value)})
}
