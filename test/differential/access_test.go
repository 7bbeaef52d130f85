//go:build outside

package differential

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

// accessScripts play each role at the newest and the oldest versions, and the tenant at all.
func accessScripts() (scripts []script) {
	var all []kmsg.Key
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		all = append(all, key)
	}
	for _, r := range roles() {
		if r.user == "tenant" {
			scripts = append(scripts, script{name: "access-" + r.user, play: r.play, about: all})
			continue
		}
		scripts = append(scripts, script{name: "access-" + r.user, play: r.play}, script{name: "access-old-" + r.user, play: func(c *client) {
			for key, api := range c.broker.advertised {
				c.versions[key] = api.MinVersion
			}
			c.versions[kmsg.Produce] = firstProduce
			r.play(c)
		}})
	}
	return scripts
}

// scene has, under each of its names, a topic, a group with offsets in every topic, a group of the consumer protocol and
// an ongoing transaction. The names that end in "missing" have nothing.
type scene struct {
	*client
	names     []string
	topics    []topic
	producers []*producer
}

func (r role) play(c *client) {
	s := scene{client: c, names: []string{"own.a", "own.secret", "other", "own.missing", "missing"}}
	for _, name := range s.names[:3] {
		s.topics = append(s.topics, c.createTopic(name, 1))
	}
	existing := s
	for i, name := range s.names {
		p := &producer{client: c, transactionalID: new(c.name(name)), id: 1 << 40, sequences: map[int32]int32{}}
		if i >= len(existing.topics) {
			s.topics, s.producers = append(s.topics, topic{c.name(name), [16]byte{9, byte(i)}}), append(s.producers, p)
			continue
		}
		p = c.initProducer("a producer starts", p.transactionalID)
		s.producers = append(s.producers, p)
		c.must(ofEach(existing, func(t topic) kmsg.Request { return p.adding(t, 0) }))
		c.must(ofEach(existing, func(t topic) kmsg.Request { return c.member(name).committing(t, 0, 1) }))
		c.must(c.consumer(name+"-new", c.name("first"), s.topics[i].name).entering())
	}
	if len(r.acls) > 0 {
		c.must(c.acls(r.user, r.acls...))
	}
	c.as(r.user, func() {
		s.list()
		s.useTopics()
		for i := range s.names {
			s.useGroup(s.names[i], s.topics[i])
			s.useTransaction(s.producers[i], s.names[i])
			s.configure(s.topics[i].name)
		}
		s.useCluster()
		s.createAndDelete()
	})
}

// ofEach joins the requests about each topic into one.
func ofEach(s scene, build func(topic) kmsg.Request) kmsg.Request {
	joined := build(s.topics[0])
	for _, t := range s.topics[1:] {
		list := reflect.ValueOf(joined).Elem().FieldByName("Topics")
		list.Set(reflect.AppendSlice(list, reflect.ValueOf(build(t)).Elem().FieldByName("Topics")))
	}
	return joined
}

func (s scene) named(suffix string) (names []string) {
	for _, name := range s.names {
		names = append(names, s.name(name+suffix))
	}
	return names
}

func withOperations(r *kmsg.MetadataRequest) {
	r.IncludeClusterAuthorizedOperations, r.IncludeTopicAuthorizedOperations = true, true
}

func (s scene) list() {
	s.client.list("topics are listed", with(&kmsg.MetadataRequest{}, withOperations))
	s.client.list("groups are listed", &kmsg.ListGroupsRequest{})
	s.client.list("transactions are listed", kmsg.NewPtrListTransactionsRequest())
	s.client.list("partitions are listed", &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000, Cursor: &kmsg.DescribeTopicPartitionsRequestCursor{Topic: s.prefix}})
	s.client.list("resources are listed", &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kmsg.ConfigResourceTypeTopic)}})
}

func (s scene) useTopics() {
	const when = "topics are used"
	if s.versions[kmsg.Metadata] >= 4 { // before, it would create them
		s.ask(when, with(metadata(s.named("")...), withOperations))
	}
	if s.versions[kmsg.Metadata] >= 12 {
		s.ask(when+": by id", ofEach(s, func(t topic) kmsg.Request {
			return with(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: t.id}}}, withOperations)
		}))
	}
	for _, build := range []func(topic) kmsg.Request{
		func(t topic) kmsg.Request { return t.produce(0, s.records(0, "a")) },
		func(t topic) kmsg.Request { return t.produce(7, s.records(0, "a")) },
		func(t topic) kmsg.Request { return fetch(t.from(0, 0), t.from(7, 0)) },
		func(t topic) kmsg.Request { return t.listOffsets(0, fixture.Latest) },
		func(t topic) kmsg.Request { return t.endOfEpoch(0, -1, 0) },
		func(t topic) kmsg.Request { return t.deleteRecords(0, 0) },
		func(t topic) kmsg.Request { return t.describeProducers(0, 7) },
		func(t topic) kmsg.Request {
			return &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 2000, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: t.name}}}
		},
		func(t topic) kmsg.Request {
			return &kmsg.CreatePartitionsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: t.name, Count: 2}}, ValidateOnly: true}
		},
	} {
		s.ask(when, ofEach(s, build))
	}
	offsets := s.internalTopic("__consumer_offsets")
	s.ask("an internal topic is written to", offsets.produce(0, s.records(0, "k=v")))
	s.ask("an internal topic is read", fetch(offsets.from(7, 0)))
	s.ask("an internal topic is added", s.producers[0].adding(offsets, 0))
	s.initProducer("an idempotent producer starts", nil)
}

func (s scene) useGroup(name string, t topic) {
	when, m := "the group is "+name, s.member(name)
	s.ask(when, &kmsg.FindCoordinatorRequest{CoordinatorKey: m.group, CoordinatorKeys: []string{m.group}})
	s.ask(when, &kmsg.DescribeGroupsRequest{Groups: []string{m.group}, IncludeAuthorizedOperations: true})
	s.ask(when, &kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group + "-new"}, IncludeAuthorizedOperations: true})
	if s.versions[kmsg.OffsetFetch] >= 2 {
		s.ask(when+": all", fetchOffsets(m.group, t))
	}
	for _, t := range s.topics[1:4] {
		s.ask(when, fetchOffsets(m.group, t, 0))
	}
	s.ask(when, ofEach(s, func(t topic) kmsg.Request { return m.committing(t, 0, 2) }))
	s.ask(when, ofEach(s, func(t topic) kmsg.Request { return deleteOffsets(m.group, t, 0) }))

	stranger := m.but(func(m *member) { m.id, m.generation = "stranger", 1 })
	for _, request := range []kmsg.Request{stranger.joining("range"), stranger.syncing(), stranger.heartbeat(), stranger.leaving()} {
		s.ask(when, request)
	}
	for i, topics := range [][]string{{s.topics[0].name}, {s.topics[0].name, t.name}} {
		s.ask(when, s.consumer(name+"-joined"+string(rune('a'+i)), s.name("second"), topics...).entering())
	}
}

func (s scene) useTransaction(p *producer, name string) {
	when := "the transactional id is " + name
	if s.versions[kmsg.FindCoordinator] >= 1 {
		s.ask(when, &kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: *p.transactionalID, CoordinatorKeys: []string{*p.transactionalID}})
	}
	s.ask(when, p.describing())
	s.ask(when, ofEach(s, func(t topic) kmsg.Request { return p.adding(t, 0) }))
	s.ask(when, ofEach(s, func(t topic) kmsg.Request { return p.copy().write(t, 0, "b") }))
	for _, group := range slices.Compact([]string{name, "other"}) {
		s.ask(when, p.addingGroup(s.name(group)))
		s.ask(when, ofEach(s, func(t topic) kmsg.Request { return p.committing(s.member(group), t, 0, 3) }))
	}
	p.end(when, false)
	s.initProducer(when, p.transactionalID)
}

func (s scene) configure(name string) {
	s.tryConfigs("a topic is configured", kmsg.ConfigResourceTypeTopic, name, "max.message.bytes", "50000")
	s.tryConfigs("a group is configured", kmsg.ConfigResourceTypeGroupConfig, name, "consumer.session.timeout.ms", "50000")
}

func (s scene) tryConfigs(when string, kind kmsg.ConfigResourceType, name, setting, value string) {
	s.ask(when, describeConfigs(kind, name, setting))
	s.ask(when, with(alterConfigs(kind, name, set(setting, value)), func(r *kmsg.IncrementalAlterConfigsRequest) { r.ValidateOnly = true }))
	s.ask(when, &kmsg.AlterConfigsRequest{ValidateOnly: true, Resources: []kmsg.AlterConfigsRequestResource{
		{ResourceType: kind, ResourceName: name, Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: setting, Value: &value}}},
	}})
}

// useCluster sends only what changes nothing, even if it is allowed.
func (s scene) useCluster() {
	const when = "the cluster is administered"
	t := s.topics[0]
	s.tryConfigs("a broker is configured", kmsg.ConfigResourceTypeBroker, "1", "log.cleaner.backoff.ms", "200")
	s.ask("a logger is configured", describeConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1", "none"))
	s.ask("a logger is configured", alterConfigs(kmsg.ConfigResourceTypeBrokerLogger, "1", set("none", "INFO")))
	for _, request := range []kmsg.Request{
		&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeClusterAuthorizedOperations: true},
		&kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: t.name, Partitions: []int32{7}}}},
		&kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{Dir: "/none", Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: t.name, Partitions: []int32{0}}}}}},
		&kmsg.ElectLeadersRequest{TimeoutMillis: patientMillis, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: t.name, Partitions: []int32{0}}}},
		&kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: patientMillis, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: t.name, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: 0}}},
		}},
		&kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: t.name, Partitions: []int32{0}}}},
		&kmsg.UpdateFeaturesRequest{TimeoutMillis: patientMillis, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "nonsense", MaxVersionLevel: 1, UpgradeType: 1}}},
		&kmsg.UnregisterBrokerRequest{BrokerID: 9},
		&kmsg.DescribeQuorumRequest{},
		&kmsg.AddRaftVoterRequest{ClusterID: new("other"), TimeoutMillis: patientMillis, VoterID: 9, VoterDirectoryID: [16]byte{1}, AckWhenCommitted: true},
		&kmsg.RemoveRaftVoterRequest{ClusterID: new("other"), VoterID: 9, VoterDirectoryID: [16]byte{1}},
		&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.name, Partitions: []int32{7}}}}}},
		s.acls("somebody", "allow Read Topic ~none"),
		describeACLs(anyACL(s.name("none"))),
		&kmsg.DeleteACLsRequest{Filters: []aclFilter{anyACL(s.name("none"))}},
		describeUsers(s.name("none")),
		&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: s.name("none"), Mechanism: 1}}},
		describeQuotas(false, exactly("user", s.name("none"))),
		with(alterQuota(entity("user", s.name("none")), limit("producer_byte_rate", 1000)), func(r *kmsg.AlterClientQuotasRequest) { r.ValidateOnly = true }),
	} {
		s.ask(when, request)
	}
}

func (s scene) createAndDelete() {
	var specs []topicSpec
	for _, name := range slices.Concat(s.named("")[:3], s.named("-new")) {
		specs = append(specs, newTopic(name, 1))
	}
	s.ask("topics are created", with(createTopics(specs...), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
	s.ask("groups are deleted", &kmsg.DeleteGroupsRequest{Groups: s.named("")})
	if s.versions[kmsg.DeleteTopics] >= 6 {
		s.ask("topics are deleted: by id", ofEach(scene{topics: s.topics[1:]}, func(t topic) kmsg.Request {
			return &kmsg.DeleteTopicsRequest{TimeoutMillis: patientMillis, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: t.id}}}
		}))
	}
	s.ask("topics are deleted", deleteTopics(s.named("")...))
	s.ask("a topic is created on demand", with(metadata(s.named("-auto")[:3]...), func(r *kmsg.MetadataRequest) { r.AllowAutoTopicCreation = true; withOperations(r) }))
}
