package admin_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestCreateGrowAndDeleteAtEveryVersion(t *testing.T) {
	p := start(t, nil)
	for i := range int16(6) {
		name := fmt.Sprint("version-", i)
		created := do[*kmsg.CreateTopicsResponse](p, 2+i, &kmsg.CreateTopicsRequest{
			Topics: []kmsg.CreateTopicsRequestTopic{topic(name, 2, -1, "retention.ms=5000")}, TimeoutMillis: timeoutMs}).Topics[0]
		p.expect(nil, created.ErrorCode)
		if 2+i >= 5 {
			require.Equal(t, []int{2, 1}, []int{int(created.NumPartitions), int(created.ReplicationFactor)})
			require.Contains(t, created.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: "retention.ms", Value: new("5000"), Source: 1})
		}
		require.Len(t, p.lookUp(name).Partitions, 2)

		grown := do[*kmsg.CreatePartitionsResponse](p, i%4, &kmsg.CreatePartitionsRequest{
			Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: 5}}, TimeoutMillis: timeoutMs}).Topics[0]
		p.expect(nil, grown.ErrorCode)
		require.Len(t, p.lookUp(name).Partitions, 5)

		deleted := do[*kmsg.DeleteTopicsResponse](p, 1+i, &kmsg.DeleteTopicsRequest{
			TopicNames: []string{name}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: &name}}, TimeoutMillis: timeoutMs}).Topics[0]
		p.expect(nil, deleted.ErrorCode)
		require.Equal(t, created.TopicID, deleted.TopicID)
		p.expect(kerr.UnknownTopicOrPartition, p.lookUp(name).ErrorCode)
	}
}

// assigned describes a new topic whose partitions are each a number followed by its replicas.
func assigned(name string, partitions int32, replicas int16, assignment ...[]int32) kmsg.CreateTopicsRequestTopic {
	t := topic(name, partitions, replicas)
	for _, a := range assignment {
		t.ReplicaAssignment = append(t.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: a[0], Replicas: a[1:]})
	}
	return t
}

func TestCreateTopicsRefusals(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("taken.name", 1, 1))
	for i, c := range []struct {
		topic kmsg.CreateTopicsRequestTopic
		want  *kerr.Error
	}{
		{topic("taken.name", 0, 9, "no.such=1"), kerr.TopicAlreadyExists},
		{topic("taken_name", 1, 1), kerr.InvalidTopicException},
		{topic("..", 1, 1), kerr.InvalidTopicException},
		{topic(strings.Repeat("n", 250), 1, 1), kerr.InvalidTopicException},
		{topic("__cluster_metadata", 1, 1), kerr.InvalidRequest},
		{topic("new", 0, 1), kerr.InvalidPartitions},
		{topic("new", -2, 1), kerr.InvalidPartitions},
		{topic("new", 0, 0), kerr.InvalidReplicationFactor},
		{topic("new", 1, -2), kerr.InvalidReplicationFactor},
		{topic("new", 1, 2), kerr.InvalidReplicationFactor},
		{topic("new", 0, 0, "no.such=1"), kerr.InvalidConfig},
		{topic("new", 1, 1, "retention.ms"), kerr.InvalidConfig},
		{topic("new", 1, 1, "retention.ms=soon"), kerr.InvalidConfig},
		{topic("new", 1, 1, "cleanup.policy=Delete"), kerr.InvalidConfig},
		{assigned("new", 1, -1, []int32{0, 1}), kerr.InvalidRequest},
		{assigned("new", -1, 1, []int32{0, 1}), kerr.InvalidRequest},
		{assigned("new", -1, -1, []int32{1, 1}), kerr.InvalidReplicaAssignment},
		{assigned("new", -1, -1, []int32{0, 2}), kerr.InvalidReplicaAssignment},
		{assigned("new", -1, -1, []int32{0, 1, 1}), kerr.InvalidReplicaAssignment},
		{assigned("new", -1, -1, []int32{0}), kerr.InvalidReplicaAssignment},
		{assigned("new", -1, -1, []int32{0, 1}, []int32{0, 1}), kerr.InvalidReplicaAssignment},
	} {
		p.expect(c.want, p.create(c.topic)[0].ErrorCode, "case %d", i)
	}
	p.expect(kerr.PolicyViolation, p.create(topic("new", 1<<30, 1))[0].ErrorCode)

	codes := map[string]int16{}
	replies := p.create(topic("new", 1, 1), topic("once", 1, 1), topic("new", 2, 1))
	for _, reply := range replies {
		codes[reply.Topic] = reply.ErrorCode
	}
	require.Len(t, replies, 2)
	require.Equal(t, map[string]int16{"new": kerr.InvalidRequest.Code, "once": 0}, codes)

	checked := do[*kmsg.CreateTopicsResponse](p, 7, &kmsg.CreateTopicsRequest{
		Topics: []kmsg.CreateTopicsRequestTopic{topic("new", 3, 1)}, ValidateOnly: true, TimeoutMillis: timeoutMs}).Topics[0]
	p.expect(nil, checked.ErrorCode)
	require.EqualValues(t, 3, checked.NumPartitions)
	p.expect(kerr.UnknownTopicOrPartition, p.lookUp("new").ErrorCode)

	p.mustCreate(assigned("new", -1, -1, []int32{1, 1}, []int32{0, 1}))
	require.Len(t, p.lookUp("new").Partitions, 2)
}

func TestCreatePartitionsRefusals(t *testing.T) {
	p := start(t, nil)
	p.mustCreate(topic("grows", 2, 1))
	type growth = kmsg.CreatePartitionsRequestTopic
	type placed = []kmsg.CreatePartitionsRequestTopicAssignment
	grow := func(validateOnly bool, topics ...growth) []kmsg.CreatePartitionsResponseTopic {
		return do[*kmsg.CreatePartitionsResponse](p, 3, &kmsg.CreatePartitionsRequest{Topics: topics, ValidateOnly: validateOnly, TimeoutMillis: timeoutMs}).Topics
	}
	for i, c := range []struct {
		growth growth
		want   *kerr.Error
	}{
		{growth{Topic: "absent", Count: 3}, kerr.UnknownTopicOrPartition},
		{growth{Topic: "grows", Count: 2}, kerr.InvalidPartitions},
		{growth{Topic: "grows", Count: -1}, kerr.InvalidPartitions},
		{growth{Topic: "grows", Count: 3, Assignment: placed{}}, kerr.InvalidReplicaAssignment},
		{growth{Topic: "grows", Count: 4, Assignment: placed{{Replicas: []int32{1}}}}, kerr.InvalidReplicaAssignment},
		{growth{Topic: "grows", Count: 3, Assignment: placed{{Replicas: []int32{2}}}}, kerr.InvalidReplicaAssignment},
	} {
		p.expect(c.want, grow(false, c.growth)[0].ErrorCode, "case %d", i)
	}
	twice := grow(false, growth{Topic: "grows", Count: 3}, growth{Topic: "grows", Count: 4})
	require.Len(t, twice, 1)
	p.expect(kerr.InvalidRequest, twice[0].ErrorCode)
	p.expect(nil, grow(true, growth{Topic: "grows", Count: 9})[0].ErrorCode)
	require.Len(t, p.lookUp("grows").Partitions, 2)

	p.expect(nil, grow(false, growth{Topic: "grows", Count: 3, Assignment: placed{{Replicas: []int32{1}}}})[0].ErrorCode)
	require.Len(t, p.lookUp("grows").Partitions, 3)
}

func TestDeleteTopicsRefusals(t *testing.T) {
	p := start(t, nil)
	name := new("doomed")
	id := p.mustCreate(topic(*name, 1, 1))
	type target = kmsg.DeleteTopicsRequestTopic
	remove := func(targets ...target) []kmsg.DeleteTopicsResponseTopic {
		return do[*kmsg.DeleteTopicsResponse](p, 6, &kmsg.DeleteTopicsRequest{Topics: targets, TimeoutMillis: timeoutMs}).Topics
	}
	for i, c := range []struct {
		targets []target
		want    *kerr.Error
	}{
		{[]target{{Topic: new("absent")}}, kerr.UnknownTopicOrPartition},
		{[]target{{Topic: new("a/b")}}, kerr.UnknownTopicOrPartition},
		{[]target{{TopicID: [16]byte{9}}}, kerr.UnknownTopicID},
		{[]target{{}}, kerr.InvalidRequest},
		{[]target{{Topic: name, TopicID: id}}, kerr.InvalidRequest},
		{[]target{{Topic: name}, {Topic: name}}, kerr.InvalidRequest},
		{[]target{{TopicID: id}, {TopicID: id}}, kerr.InvalidRequest},
		{[]target{{Topic: name}, {TopicID: id}}, kerr.InvalidRequest},
	} {
		replies := remove(c.targets...)
		require.Len(t, replies, 1, "case %d", i)
		p.expect(c.want, replies[0].ErrorCode, "case %d", i)
		p.expect(nil, p.lookUp(*name).ErrorCode, "case %d", i)
	}
	deleted := remove(target{TopicID: id})[0]
	p.expect(nil, deleted.ErrorCode)
	require.Equal(t, name, deleted.Topic)
	require.NotEqual(t, id, p.mustCreate(topic(*name, 1, 1)))
}
