package protocol

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

// forever is a wait that outlasts the test, so a fetch that returns was woken.
const forever = 3_600_000

// session is a consumer's side of a fetch session on three partitions of one topic.
type session struct {
	t         *testing.T
	conn      *harness.Conn
	writers   []fixture.Partition
	id, epoch int32
}

func newSession(t *testing.T) (*session, *harness.Node) {
	node := fixture.Start(t, harness.Options{})
	fixture.CreateTopic(t, node, "orders", 3, keepAll)
	s := &session{t: t, conn: fixture.Dial(t, node)}
	for index := range int32(3) {
		s.writers = append(s.writers, fixture.Open(t, node, "orders", index))
	}
	return s, node
}

// request is the session's next, naming the given partitions and offsets.
func (s *session) request(wait int32, offsets ...[2]int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.SessionID, request.SessionEpoch, request.MinBytes, request.MaxWaitMillis = 12, s.id, s.epoch, 1, wait
	for _, at := range offsets {
		request.Topics = append(request.Topics, s.writers[at[0]].FetchRequest(at[1], 1<<20).Topics...)
	}
	return request
}

func (s *session) send(request *kmsg.FetchRequest) func() map[int32][]string {
	pending, err := s.conn.Send(request)
	require.NoError(s.t, err)
	return func() map[int32][]string {
		reply, err := s.conn.Receive(pending)
		require.NoError(s.t, err)
		response := reply.(*kmsg.FetchResponse)
		require.Zero(s.t, response.ErrorCode)
		s.id, s.epoch = response.SessionID, s.epoch+1
		listed := map[int32][]string{}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if listed[p.Partition] = valuesOf(s.t, p.RecordBatches); p.ErrorCode != 0 {
					listed[p.Partition] = []string{kerr.TypedErrorForCode(p.ErrorCode).Message}
				}
			}
		}
		return listed
	}
}

type listing = map[int32][]string

func TestSessionListsOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	s, node := newSession(t)
	require.Equal(t, listing{0: nil, 1: nil, 2: nil}, s.send(s.request(0, [2]int64{0, 0}, [2]int64{1, 0}, [2]int64{2, 0}))())
	require.NotZero(t, s.id)
	require.Empty(t, s.send(s.request(1))())

	answer := s.send(s.request(forever))
	s.writers[1].Append(t, record(1, "a"))
	require.Equal(t, listing{1: {"a"}}, answer())
	require.Equal(t, listing{1: {"a"}}, s.send(s.request(forever))(), "a reader that has not moved gets the same again")
	require.Empty(t, s.send(s.request(1, [2]int64{1, 1}))())

	outOfRange := listing{2: {kerr.OffsetOutOfRange.Message}}
	require.Equal(t, outOfRange, s.send(s.request(forever, [2]int64{2, 5}))())
	require.Equal(t, outOfRange, s.send(s.request(forever))())
	require.Equal(t, listing{2: nil}, s.send(s.request(0, [2]int64{2, 0}))(), "a partition is listed again once its error clears")

	s.writers[0].Append(t, record(1, "unseen"))
	forget := s.request(1)
	forget.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "orders", Partitions: []int32{0}}}
	require.Empty(t, s.send(forget)())

	answer = s.send(s.request(forever))
	_, err := fixture.Admin(t, node).DeleteTopic(fixture.Context(t), "orders")
	require.NoError(t, err)
	require.NotEmpty(t, answer(), "deleting a topic ends a long poll")
}

func TestSessionErrors(t *testing.T) {
	t.Parallel()
	s, _ := newSession(t)
	s.send(s.request(0, [2]int64{0, 0}))()
	code := func(version int16, id, epoch int32) int16 {
		request := s.request(0)
		request.SessionID, request.SessionEpoch = id, epoch
		return fixture.Do[*kmsg.FetchResponse](t, s.conn, version, request).ErrorCode
	}
	require.Equal(t, kerr.FetchSessionIDNotFound.Code, code(12, s.id^1, 1))
	require.Equal(t, kerr.InvalidFetchSessionEpoch.Code, code(12, s.id, 2))
	require.Equal(t, kerr.FetchSessionTopicIDError.Code, code(13, s.id, 1))
	require.Zero(t, code(12, s.id, 1))
	require.Zero(t, code(12, s.id, -1))
	require.Equal(t, kerr.FetchSessionIDNotFound.Code, code(12, s.id, 2), "a fetch without a session closes the one that it names")
}

func TestPartitionsTakeTurnsUnderATinyLimit(t *testing.T) {
	t.Parallel()
	s, _ := newSession(t)
	for _, writer := range s.writers {
		writer.Append(t, record(1, "first"))
		writer.Append(t, record(1, "second"))
	}
	moved := [][2]int64{{0, 0}, {1, 0}, {2, 0}}
	for turn := range 6 {
		request := s.request(forever, moved...)
		request.MaxBytes = 1
		fed := listing{}
		for index, values := range s.send(request)() {
			if values != nil {
				fed[index] = values
			}
		}
		require.Equal(t, listing{int32(turn % 3): {[]string{"first", "second"}[turn/3]}}, fed)
		moved = [][2]int64{{int64(turn % 3), int64(turn/3 + 1)}}
	}
}

func TestLongPollWaitsForMinBytes(t *testing.T) {
	t.Parallel()
	s, _ := newSession(t)
	s.epoch = -1
	request := s.request(forever, [2]int64{0, 0}, [2]int64{1, 0})
	request.MinBytes = 3 * int32(len(record(1, "a")))
	answer := s.send(request)
	s.writers[0].Append(t, record(1, "a"))
	s.writers[1].Append(t, record(1, "b"))
	s.writers[0].Append(t, record(1, "c"))
	require.Equal(t, listing{0: {"a", "c"}, 1: {"b"}}, answer())
	require.Zero(t, s.id)
}

func TestFetchRefusals(t *testing.T) {
	t.Parallel()
	s, _ := newSession(t)
	p := s.writers[0]
	p.Append(t, record(1, "a"))
	code := func(version int16, change func(*kmsg.FetchRequest)) int16 {
		request := p.FetchRequest(0, 100)
		change(request)
		return fixture.Do[*kmsg.FetchResponse](t, p.Conn, version, request).Topics[0].Partitions[0].ErrorCode
	}
	require.Zero(t, code(10, func(*kmsg.FetchRequest) {}))
	require.Equal(t, kerr.OffsetOutOfRange.Code, code(12, func(r *kmsg.FetchRequest) {
		r.Topics[0].Partitions[0].FetchOffset, r.Topics[0].Partitions[0].LastFetchedEpoch = 1, 50
	}))
	require.Equal(t, kerr.TopicAuthorizationFailed.Code, code(12, func(r *kmsg.FetchRequest) { r.ReplicaID = 2 }))
	require.Equal(t, kerr.UnknownLeaderEpoch.Code, code(12, func(r *kmsg.FetchRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 50 }))
}
