package groups

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
)

func TestEveryVersion(t *testing.T) {
	v := openVenue(t)
	for _, api := range []struct {
		key      kmsg.Key
		min, max int16
		check    func(t *testing.T, p *peer, version int16)
	}{
		{kmsg.FindCoordinator, 0, 6, checkFindCoordinator},
		{kmsg.JoinGroup, 0, 9, checkJoin},
		{kmsg.JoinGroup, 5, 9, checkStaticJoin},
		{kmsg.SyncGroup, 0, 5, checkSync},
		{kmsg.Heartbeat, 0, 4, checkHeartbeat},
		{kmsg.LeaveGroup, 0, 5, checkLeave},
		{kmsg.OffsetCommit, 2, 10, checkCommit},
		{kmsg.OffsetFetch, 1, 10, checkFetch},
		{kmsg.DescribeGroups, 0, 6, checkDescribe},
		{kmsg.ListGroups, 0, 5, checkList},
		{kmsg.DeleteGroups, 0, 3, checkDelete},
		{kmsg.OffsetDelete, 0, 0, checkOffsetDelete},
	} {
		for version := api.min; version <= api.max; version++ {
			t.Run(fmt.Sprintf("%s-v%d", api.key.Name(), version), func(t *testing.T) { api.check(t, v.newGroup(t), version) })
		}
	}
}

// since returns later from the first version on, and earlier before it.
func since[T any](first, version int16, later, earlier T) T {
	if version >= first {
		return later
	}
	return earlier
}

func checkFindCoordinator(t *testing.T, p *peer, version int16) {
	resp := fixture.Do[*kmsg.FindCoordinatorResponse](t, p.conn, version, &kmsg.FindCoordinatorRequest{
		CoordinatorKey: p.group, CoordinatorKeys: []string{p.group, ""},
	})
	found := kmsg.FindCoordinatorResponseCoordinator{NodeID: resp.NodeID, Host: resp.Host, Port: resp.Port, ErrorCode: resp.ErrorCode}
	if version >= 4 {
		require.Len(t, resp.Coordinators, 2)
		found = resp.Coordinators[0]
		require.Equal(t, p.group, found.Key)
	}
	requireCode(t, nil, found.ErrorCode)
	require.Equal(t, "1 at "+p.node.Broker(), fmt.Sprintf("%d at %s:%d", found.NodeID, found.Host, found.Port))
}

func checkJoin(t *testing.T, p *peer, version int16) {
	for want, spoil := range map[error]func(*kmsg.JoinGroupRequest){
		kerr.InvalidGroupID:            func(r *kmsg.JoinGroupRequest) { r.Group = "" },
		kerr.InvalidSessionTimeout:     func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 5999 },
		kerr.UnknownMemberID:           func(r *kmsg.JoinGroupRequest) { r.MemberID = "ghost" },
		kerr.InconsistentGroupProtocol: func(r *kmsg.JoinGroupRequest) { r.Protocols = nil },
	} {
		request := p.joinRequest()
		spoil(request)
		refused := fixture.Do[*kmsg.JoinGroupResponse](t, p.conn, version, request)
		requireCode(t, want, refused.ErrorCode)
		require.Equal(t, []any{int32(-1), request.MemberID, since(7, version, nil, new(""))}, []any{refused.Generation, refused.MemberID, refused.Protocol})
	}
	if version >= 4 {
		requireCode(t, kerr.MemberIDRequired, p.join(version).ErrorCode)
	}
	resp := p.join(version)
	requireCode(t, nil, resp.ErrorCode)
	require.Equal(t, []any{int32(1), p.id, "range"}, []any{resp.Generation, resp.LeaderID, *resp.Protocol})
	require.Equal(t, since(7, version, new("consumer"), nil), resp.ProtocolType)
	require.Equal(t, []kmsg.JoinGroupResponseMember{{MemberID: p.id, ProtocolMetadata: p.subscription()}}, resp.Members)
}

func checkStaticJoin(t *testing.T, p *peer, version int16) {
	successor := p.peerOf(t, p.group)
	p.instance, successor.instance = new("one"), new("one")
	require.Equal(t, p.instance, p.join(version).Members[0].InstanceID)
	require.True(t, strings.HasPrefix(p.id, "one-"))
	requireCode(t, nil, p.sync(5).ErrorCode)
	resp := successor.join(version)
	require.Equal(t, []any{p.generation, version >= 9}, []any{resp.Generation, resp.SkipAssignment})
	require.Equal(t, since(9, version, successor.id, p.id), resp.LeaderID)
	require.Len(t, resp.Members, since(9, version, 1, 0))
	require.Equal(t, "share", string(successor.sync(5).MemberAssignment))
	requireCode(t, kerr.FencedInstanceID, p.heartbeat(4))
	require.Equal(t, map[int32]error{0: kerr.FencedInstanceID}, p.commit(9, 1, "", 0))
	p.id = ""
	left := p.leave(5).Members[0]
	require.Equal(t, kmsg.LeaveGroupResponseMember{InstanceID: p.instance}, left)
	requireCode(t, kerr.UnknownMemberID, successor.heartbeat(4))
}

func checkSync(t *testing.T, p *peer, version int16) {
	requireCode(t, kerr.UnknownMemberID, p.sync(version).ErrorCode)
	p.join(3)
	resp := p.sync(version)
	require.Equal(t, "share", string(resp.MemberAssignment))
	require.Equal(t, since(5, version, new("range"), nil), resp.Protocol)
	if version >= 5 {
		unnamed := &kmsg.SyncGroupRequest{Group: p.group, Generation: p.generation, MemberID: p.id}
		requireCode(t, kerr.InconsistentGroupProtocol, fixture.Do[*kmsg.SyncGroupResponse](t, p.conn, version, unnamed).ErrorCode)
	}
	p.generation++
	requireCode(t, kerr.IllegalGeneration, p.sync(version).ErrorCode)
}

func checkHeartbeat(t *testing.T, p *peer, version int16) {
	requireCode(t, kerr.UnknownMemberID, p.heartbeat(version))
	requireCode(t, nil, p.settle().heartbeat(version))
	newcomer := p.peerOf(t, p.group)
	_, err := newcomer.conn.Send(newcomer.joinRequest())
	require.NoError(t, err)
	fixture.Eventually(t, func(t require.TestingT) { require.Equal(t, kerr.RebalanceInProgress.Code, p.heartbeat(version)) })
	require.Len(t, p.join(3).Members, 2)
	p.generation--
	requireCode(t, kerr.IllegalGeneration, p.heartbeat(version))
	p.group = ""
	requireCode(t, kerr.InvalidGroupID, p.heartbeat(version))
}

func checkLeave(t *testing.T, p *peer, version int16) {
	outcome := func() int16 {
		resp := p.leave(version)
		if version < 3 {
			return resp.ErrorCode
		}
		requireCode(t, nil, resp.ErrorCode)
		require.Equal(t, p.id, resp.Members[0].MemberID)
		return resp.Members[0].ErrorCode
	}
	requireCode(t, kerr.UnknownMemberID, outcome())
	p.settle()
	requireCode(t, nil, outcome())
	requireCode(t, kerr.UnknownMemberID, outcome())
	require.Equal(t, "Empty", p.describe(5).State)
}

func checkCommit(t *testing.T, p *peer, version int16) {
	p.generation = 1
	require.Equal(t, map[int32]error{0: since(9, version, kerr.GroupIDNotFound, kerr.IllegalGeneration), 2: kerr.UnknownTopicOrPartition}, p.commit(version, 1, "", 0, 2))
	p.generation = -1
	require.Equal(t, map[int32]error{0: nil, -1: kerr.UnknownTopicOrPartition}, p.commit(version, 5, "note", -1, 0))
	require.Equal(t, map[int32]error{0: kerr.OffsetMetadataTooLarge}, p.commit(version, 6, strings.Repeat("x", 4097), 0))
	require.Equal(t, map[int32]position{0: {5, since[int32](6, version, 3, -1), "note", nil}}, p.fetch(8))
	require.Equal(t, map[int32]error{1: nil}, p.settle().commit(version, 7, "", 1))
	require.Equal(t, map[int32]error{1: kerr.UnknownMemberID}, p.peerOf(t, p.group).commit(version, 8, "", 1))
	p.topic, p.topicID = "missing", [16]byte{9}
	require.Equal(t, map[int32]error{0: since(10, version, kerr.UnknownTopicID, kerr.UnknownTopicOrPartition)}, p.commit(version, 1, "", 0))
}

func checkFetch(t *testing.T, p *peer, version int16) {
	none, stored := position{-1, -1, "", nil}, position{5, since[int32](5, version, 3, -1), "note", nil}
	require.Equal(t, map[int32]position{0: none}, p.fetch(version, 0))
	p.commit(8, 5, "note", 0)
	require.Equal(t, map[int32]position{0: stored, 1: none, 9: none}, p.fetch(version, 0, 1, 9))
	require.Equal(t, since(2, version, map[int32]position{0: stored}, map[int32]position{}), p.fetch(version))
	p.topic, p.topicID = "missing", [16]byte{9}
	none.err = since[error](10, version, kerr.UnknownTopicID, nil)
	require.Equal(t, map[int32]position{0: none}, p.fetch(version, 0))
}

func checkDescribe(t *testing.T, p *peer, version int16) {
	missing := p.describe(version)
	requireCode(t, since[error](6, version, kerr.GroupIDNotFound, nil), missing.ErrorCode)
	require.Equal(t, []any{p.group, "Dead", since(6, version, new("Group "+p.group+" not found."), nil)}, []any{missing.Group, missing.State, missing.ErrorMessage})
	p.join(3)
	unsettled := p.describe(version)
	require.Equal(t, []string{"CompletingRebalance", "consumer", ""}, []string{unsettled.State, unsettled.ProtocolType, unsettled.Protocol})
	require.Empty(t, unsettled.Members[0].ProtocolMetadata)
	p.sync(3)
	g := p.describe(version)
	require.Equal(t, []any{"Stable", "range", int32(math.MinInt32)}, []any{g.State, g.Protocol, g.AuthorizedOperations})
	member := g.Members[0]
	require.Equal(t, []any{p.id, p.subscription(), "share"}, []any{member.MemberID, member.ProtocolMetadata, string(member.MemberAssignment)})
	require.Regexp(t, `^/127\.\d+\.\d+\.\d+$`, member.ClientHost)
	require.Equal(t, member.ClientID+"-", p.id[:len(p.id)-36])
	if version >= 3 {
		request := &kmsg.DescribeGroupsRequest{Groups: []string{p.group}, IncludeAuthorizedOperations: true}
		require.EqualValues(t, 3400, fixture.Do[*kmsg.DescribeGroupsResponse](t, p.conn, version, request).Groups[0].AuthorizedOperations)
	}
}

func checkList(t *testing.T, p *peer, version int16) {
	p.settle()
	list := func(states, types []string) []kmsg.ListGroupsResponseGroup {
		resp := fixture.Do[*kmsg.ListGroupsResponse](t, p.conn, version, &kmsg.ListGroupsRequest{StatesFilter: states, TypesFilter: types})
		requireCode(t, nil, resp.ErrorCode)
		return slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return g.Group != p.group })
	}
	want := []kmsg.ListGroupsResponseGroup{{
		Group: p.group, ProtocolType: "consumer", GroupState: since(4, version, "Stable", ""), GroupType: since(5, version, "classic", ""),
	}}
	require.Equal(t, want, list(nil, nil))
	require.Equal(t, want, list([]string{"Empty", " sTABLE "}, []string{"Classic"}))
	require.Len(t, list([]string{"Empty"}, nil), since(4, version, 0, 1))
	require.Len(t, list(nil, []string{"consumer"}), since(5, version, 0, 1))
}

func checkDelete(t *testing.T, p *peer, version int16) {
	remove := func(want error) {
		resp := fixture.Do[*kmsg.DeleteGroupsResponse](t, p.conn, version, &kmsg.DeleteGroupsRequest{Groups: []string{p.group, p.group}})
		require.Len(t, resp.Groups, 1)
		require.Equal(t, p.group, resp.Groups[0].Group)
		requireCode(t, want, resp.Groups[0].ErrorCode)
	}
	remove(kerr.GroupIDNotFound)
	p.settle().commit(8, 5, "", 0)
	remove(kerr.NonEmptyGroup)
	p.leave(3)
	remove(nil)
	require.Empty(t, p.fetch(8))
	require.Equal(t, "Dead", p.describe(5).State)
}

func checkOffsetDelete(t *testing.T, p *peer, version int16) {
	remove := func(want error) map[int32]error {
		partitions := []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 2}, {Partition: 0}}
		resp := fixture.Do[*kmsg.OffsetDeleteResponse](t, p.conn, version, &kmsg.OffsetDeleteRequest{
			Group: p.group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: p.topic, Partitions: partitions}},
		})
		requireCode(t, want, resp.ErrorCode)
		outcomes := map[int32]error{}
		for _, topic := range resp.Topics {
			for _, partition := range topic.Partitions {
				outcomes[partition.Partition] = kerr.ErrorForCode(partition.ErrorCode)
			}
		}
		return outcomes
	}
	require.Empty(t, remove(kerr.GroupIDNotFound))
	p.settle().commit(8, 5, "", 0, 1)
	require.Equal(t, map[int32]error{0: kerr.GroupSubscribedToTopic, 2: kerr.UnknownTopicOrPartition}, remove(nil))
	p.leave(3)
	require.Equal(t, map[int32]error{0: nil, 2: kerr.UnknownTopicOrPartition}, remove(nil))
	require.Equal(t, map[int32]position{1: {5, 3, "", nil}}, p.fetch(8))
}
