package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/wire/wiretest"
)

// recording is a connection that has sent its bytes and left.
type recording struct {
	net.Conn
	sent *bytes.Reader
}

func (r recording) Read(p []byte) (int, error)    { return r.sent.Read(p) }
func (recording) SetReadDeadline(time.Time) error { return nil }

func admitKnown(key kmsg.Key, version int16, size int) (bool, error) {
	if r := key.Request(); r == nil || version < 0 || version > r.MaxVersion() || key == kmsg.Produce && version < 3 {
		return false, errors.New("not served")
	}
	return admit(key, version, size)
}

// FuzzFrame reads a request of any key as a connection does. The frame ends with some copies of a piece, so that short
// inputs reach the limits on size, tags and items.
func FuzzFrame(f *testing.F) {
	for version := int16(3); version <= 13; version += 5 {
		f.Add(produceFrame(version, []byte("records"))[lengthSize:], []byte{}, uint16(0))
	}
	for key := kmsg.Fetch; key <= kmsg.MaxKey; key++ {
		if request := key.Request(); request != nil {
			request.SetVersion(request.MaxVersion())
			f.Add(frameOf(request)[lengthSize:], []byte{1, 1, 9, 0}, uint16(0))
		}
	}
	header := frameOf(metadataOf(0, ""))[lengthSize:][:minFrameSize+1]
	for _, topic := range [][]byte{{1, 0}, {1, 1, 9, 0}, {2, 'a', 0}} {
		f.Add(binary.AppendUvarint(bytes.Clone(header), 20_001), topic, uint16(20_004))
	}

	budget := NewBudget(64<<20, math.MaxInt64)
	f.Fuzz(func(t *testing.T, start, piece []byte, copies uint16) {
		data := append(bytes.Clone(start), bytes.Repeat(piece, min(int(copies), (100<<10)/max(len(piece), 1)))...)
		conn := recording{sent: bytes.NewReader(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))}
		policy := policyFor(budget, conn)
		policy.Admit = admitKnown
		reader := NewReader(t.Context(), conn, policy)
		defer func() {
			reader.Close()
			require.Zero(t, budget.Used()+budget.Working())
		}()
		frame, err := reader.Next()
		if err != nil {
			return
		}
		require.True(t, bytes.HasSuffix(data, frame.Body))
		if frame.Key == kmsg.Produce {
			compareProduce(t, frame)
			return
		}
		var request kmsg.Request
		if wiretest.AllocatesAtMost(t, decodeAmplification*len(frame.Body), func() { request, err = reader.Decode(frame, expecting(0)) }); err == nil {
			require.Equal(t, frame.Key.Int16(), request.Key())
			require.Equal(t, frame.Version, request.GetVersion())
		}
	})
}

// compareProduce requires that whatever kmsg and we both accept, we read alike.
func compareProduce(t *testing.T, frame Frame) {
	var ours ProduceRequest
	var err error
	spare := ProduceRequest{Topics: []ProduceTopic{{Name: "t", ID: [16]byte{1}, Partitions: []ProducePartition{{7, []byte("stale")}}}}}
	wiretest.AllocatesAtMost(t, decodeAmplification*len(frame.Body), func() { ours, err = ParseProduce(frame, spare) })
	theirs := kmsg.ProduceRequest{Version: frame.Version}
	if err != nil || theirs.ReadFrom(frame.Body) != nil {
		return
	}
	require.Equal(t, theirs.Acks, ours.Acks)
	require.Len(t, ours.Topics, len(theirs.Topics))
	for i, topic := range theirs.Topics {
		got := ours.Topics[i]
		same := topic.Topic == got.Name && topic.TopicID == got.ID && len(topic.Partitions) == len(got.Partitions)
		for p := 0; same && p < len(got.Partitions); p++ {
			same = topic.Partitions[p].Partition == got.Partitions[p].Index && bytes.Equal(topic.Partitions[p].Records, got.Partitions[p].Records)
		}
		if !same {
			t.Fatalf("topic %d is read as %v, and by kmsg as %v", i, got, topic)
		}
	}
}
