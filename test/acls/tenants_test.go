package acls_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func TestAChangeTakesEffectOnEveryBroker(t *testing.T) {
	t.Parallel()
	cluster := fixture.StartCluster(t, 3, secured(t))
	var admins, users []client
	for _, node := range cluster.Nodes {
		admins = append(admins, logIn(t, node, harness.AdminUser, harness.AdminPassword))
	}
	create := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for i, node := range cluster.Nodes {
		create.ReplicaAssignment = append(create.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: []int32{node.ID}})
	}
	admins[0].settle(7, &kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{create}})
	admins[0].newUser("alice")
	for _, admin := range admins {
		admin.grant("somebody", "allow Read Topic none") // after a change of its own, a node has heard of all before
		users = append(users, logIn(t, admin.node, "alice", password))
	}
	// The connections stay open throughout.
	await := func(want ...*kerr.Error) {
		for i, user := range users {
			p := fixture.Partition{Conn: user.conn, Topic: topic, Index: int32(i)}
			fixture.Eventually(t, func(t require.TestingT) {
				require.Equal(t, want, errorsOf(fixture.Do[kmsg.Response](t, p.Conn, fixture.ProduceVersion, p.ProduceRequest(record("a")))))
			})
		}
	}
	await(kerr.TopicAuthorizationFailed)
	admins[0].grant("alice", "allow Write Topic top*")
	await()
	admins[1].grant("*", "deny All Topic topic")
	await(kerr.TopicAuthorizationFailed)
	admins[2].revokeAll("*")
	await()
	admins[0].revokeAll("alice")
	await(kerr.TopicAuthorizationFailed)
}

func TestAFetchSessionIsItsOwnersAndHeedsRevocation(t *testing.T) {
	admin := start(t)
	log, _ := admin.topic(topic)
	alice, bob := admin.newUser("alice", "allow Read Topic topic"), admin.newUser("bob", "allow Read Topic topic")
	full := log.FetchRequest(0, 1<<20)
	full.SessionEpoch, full.MaxWaitMillis = 0, 0
	session := alice.expect(fixture.FetchVersion, full).(*kmsg.FetchResponse).SessionID
	require.NotZero(t, session)
	next := func(epoch, waitMillis int32) *kmsg.FetchRequest {
		request := kmsg.NewPtrFetchRequest()
		request.Version, request.SessionID, request.SessionEpoch, request.MinBytes, request.MaxWaitMillis = fixture.FetchVersion, session, epoch, 1, waitMillis
		return request
	}
	bob.expect(fixture.FetchVersion, next(1, 0), kerr.FetchSessionIDNotFound)
	bob.expect(fixture.FetchVersion, next(-1, 0)) // which would close it
	alice.expect(fixture.FetchVersion, next(1, 0))

	admin.revokeAll("alice")
	alice.expect(fixture.FetchVersion, next(2, 0), kerr.TopicAuthorizationFailed) // although the partition is quiet
	admin.grant("alice", "allow Read Topic topic")
	alice.expect(fixture.FetchVersion, next(3, 0))

	parked, err := alice.conn.Send(next(4, timeoutMs))
	require.NoError(t, err)
	admin.revokeAll("alice")
	log.Append(t, record("after the revocation"))
	response, err := alice.conn.Receive(parked)
	require.NoError(t, err)
	require.Equal(t, []*kerr.Error{kerr.TopicAuthorizationFailed}, errorsOf(response))
	require.Empty(t, response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches)
}

// member is of the consumer protocol. It says at each heartbeat that it owns what it was last given.
type member struct {
	client
	request *kmsg.ConsumerGroupHeartbeatRequest
	told    [][16]byte // every topic that it has been given
}

func (m *member) beat() (assigned [][16]byte) {
	response := m.expect(1, m.request).(*kmsg.ConsumerGroupHeartbeatResponse)
	m.request = &kmsg.ConsumerGroupHeartbeatRequest{Group: m.request.Group, MemberID: m.request.MemberID, MemberEpoch: response.MemberEpoch,
		RebalanceTimeoutMillis: -1, Topics: m.request.Topics}
	if response.Assignment != nil {
		m.request.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, t := range response.Assignment.Topics {
			m.request.Topics = append(m.request.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.TopicID, Partitions: t.Partitions})
			m.told = append(m.told, t.TopicID)
		}
	}
	for _, t := range m.request.Topics {
		assigned = append(assigned, t.TopicID)
	}
	return assigned
}

func TestAMemberIsToldOnlyOfTopicsThatItMayDescribe(t *testing.T) {
	admin := start(t)
	admin.awaitCoordinators()
	_, a := admin.topic("a")
	_, b := admin.topic("b")
	_, c := admin.topic("c")
	byPattern := func(user string, acls ...string) *member {
		request := joining(group, user)
		request.SubscribedTopicRegex = new(".*")
		return &member{client: admin.newUser(user, append(acls, "allow Read Group *")...), request: request}
	}
	alice, bob := byPattern("alice", "allow Read Topic a"), byPattern("bob", "allow Read Topic b")
	converge := func(forAlice, forBob [][16]byte) {
		for range 3 {
			alice.beat()
			bob.beat()
		}
		epoch := alice.request.MemberEpoch
		require.ElementsMatch(t, forBob, bob.beat())
		require.ElementsMatch(t, forAlice, alice.beat())
		require.Equal(t, epoch, alice.request.MemberEpoch, "the group does not come to rest")
	}
	converge([][16]byte{a}, [][16]byte{b})
	admin.grant("alice", "allow Describe Topic c")
	converge([][16]byte{a, c}, [][16]byte{b})
	admin.node.Kill()
	require.NoError(t, admin.node.Start())
	admin = logIn(t, admin.node, harness.AdminUser, harness.AdminPassword)
	admin.awaitCoordinators()
	alice.client, bob.client = logIn(t, admin.node, "alice", password), logIn(t, admin.node, "bob", password)
	admin.grant("alice", "deny Describe Topic a")
	require.Equal(t, [][16]byte{c}, alice.beat())
	converge([][16]byte{c}, [][16]byte{b})
	require.False(t, slices.Contains(alice.told, b) || slices.Contains(bob.told, a) || slices.Contains(bob.told, c))
	described := admin.expect(1, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{group}}).(*kmsg.ConsumerGroupDescribeResponse)
	require.Equal(t, ".*", *described.Groups[0].Members[0].SubscribedTopicRegex)

	byName := &member{client: bob.client, request: joining("named", "bob", "b")}
	require.Equal(t, [][16]byte{b}, byName.beat())
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{"a", "c"}}
	guest := alice.expect(3, &kmsg.JoinGroupRequest{Group: "named", ProtocolType: "consumer", SessionTimeoutMillis: timeoutMs, RebalanceTimeoutMillis: timeoutMs,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}}}).(*kmsg.JoinGroupResponse)
	var share kmsg.ConsumerMemberAssignment
	require.NoError(t, share.ReadFrom(alice.expect(3, &kmsg.SyncGroupRequest{Group: "named", MemberID: guest.MemberID, Generation: guest.Generation}).(*kmsg.SyncGroupResponse).MemberAssignment))
	require.Equal(t, []kmsg.ConsumerMemberAssignmentTopic{{Topic: "c", Partitions: []int32{0}}}, share.Topics)

	admin.grant("bob", "deny Describe Topic b")
	bob.expect(1, byName.request, kerr.TopicAuthorizationFailed)
	byName.request.MemberEpoch = -1
	bob.expect(1, byName.request)
}

func TestNotEvenASuperUserActsAsANode(t *testing.T) {
	admin := start(t)
	admin.awaitCoordinators()
	log, _ := admin.topic(topic)
	producer := admin.settle(5, initProducer(new(transaction))).(*kmsg.InitProducerIDResponse)
	records := record("open")
	records.SetTransaction(producer.ProducerID, producer.ProducerEpoch, 0)
	write := log.ProduceRequest(records)
	write.TransactionID = new(transaction)
	admin.settle(12, write)

	for _, c := range []client{admin, admin.newUser("node", "allow All Cluster", "allow All Topic *", "allow All TransactionalId *")} {
		asReplica := log.FetchRequest(0, 1<<20)
		asReplica.ReplicaID = 2
		c.expect(fixture.FetchVersion, asReplica, kerr.TopicAuthorizationFailed)
		c.expect(1, &kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
			Committed: true, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: topic, Partitions: []int32{0}}}}}}, kerr.ClusterAuthorizationFailed)
		for _, name := range []string{"__consumer_offsets", "__transaction_state"} {
			c.expect(fixture.ProduceVersion, c.open(name).ProduceRequest(record("forged")), kerr.InvalidTopicException)
			c.expect(3, &kmsg.AddPartitionsToTxnRequest{TransactionalID: transaction, ProducerID: producer.ProducerID, ProducerEpoch: producer.ProducerEpoch,
				Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: name, Partitions: []int32{0}}}}, kerr.TopicAuthorizationFailed)
			c.expect(2, &kmsg.DeleteRecordsRequest{Topics: []kmsg.DeleteRecordsRequestTopic{
				{Topic: name, Partitions: make([]kmsg.DeleteRecordsRequestTopicPartition, 1)}}}, kerr.InvalidTopicException)
			c.expect(5, &kmsg.DeleteTopicsRequest{TopicNames: []string{name}}, kerr.InvalidRequest)
			c.expect(3, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 9}}}, kerr.InvalidRequest)
			c.expect(1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic,
				ResourceName: name, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "cleanup.policy", Value: new("delete")}}}}}, kerr.InvalidConfig)
		}
	}
	require.Equal(t, int64(1), log.Offset(t, fixture.Latest), "no marker was written")
}

func TestADeniedWriteJoinsNoTransaction(t *testing.T) {
	admin := start(t)
	admin.awaitCoordinators()
	log, _ := admin.topic(topic)
	alice := admin.newUser("alice", "allow Write TransactionalId *", "allow Read Topic *")
	producer := alice.settle(5, initProducer(new(transaction))).(*kmsg.InitProducerIDResponse)
	records := record("denied")
	records.SetTransaction(producer.ProducerID, producer.ProducerEpoch, 0)
	write := log.ProduceRequest(records)
	write.TransactionID = new(transaction)
	alice.expect(12, write, kerr.TopicAuthorizationFailed)
	described := admin.expect(0, &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{transaction}}).(*kmsg.DescribeTransactionsResponse)
	require.Equal(t, "Empty", described.TransactionStates[0].State)
}

func TestTheAuditLogTellsOfChangesButNotOfSecrets(t *testing.T) {
	admin := start(t)
	admin.topic(topic)
	admin.newUser("alice", "allow Read Topic shop.*")
	set := func(name, value string, want ...*kerr.Error) {
		admin.expect(1, &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic,
			ResourceName: topic, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}}}}}, want...)
	}
	set("retention.ms", "123456")
	set("ssl.key.password", "hunter2", kerr.InvalidConfig)
	var many []string
	for range 200 {
		many = append(many, "allow Read Topic filler")
	}
	admin.grant("bob", append(many, "allow Write Topic the-last")...)
	log := admin.node.Log()
	require.Regexp(t, `CreateACLs.*shop\..*PREFIXED.*User:alice.*READ.*ALLOW.*outcome\W+ok`, log)
	require.Regexp(t, `AlterUserSCRAMCredentials.*alice.*outcome\W+ok`, log)
	require.Regexp(t, `retention\.ms.*123456.*outcome\W+ok`, log)
	require.Regexp(t, `ssl\.key\.password.*outcome\W+INVALID_CONFIG topic`, log)
	require.Contains(t, log, "the-last")
	require.NotRegexp(t, `hunter2|Salt`, log)
}

func TestWithoutAuthorizationThereAreNoACLs(t *testing.T) {
	t.Parallel()
	node := fixture.Start(t, harness.Options{})
	c := client{t: t, node: node, conn: fixture.Dial(t, node)}
	c.expect(3, &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{fixture.ACL(t, "alice", "allow Read Topic a")}}, kerr.SecurityDisabled)
	c.expect(3, kmsg.NewPtrDescribeACLsRequest(), kerr.SecurityDisabled)
	c.expect(3, &kmsg.DeleteACLsRequest{Filters: make([]kmsg.DeleteACLsRequestFilter, 1)}, kerr.SecurityDisabled)
}
