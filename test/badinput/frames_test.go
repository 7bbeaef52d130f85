package badinput

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"varve/test/fixture"
	"varve/test/harness"
)

func sizeField(size int32) []byte { return binary.BigEndian.AppendUint32(nil, uint32(size)) }

// framed puts a true size before a request's bytes.
func framed(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(sizeField(int32(len(body))), body...)
}

// unframed is a request's header and body at a version.
func unframed(request kmsg.Request, version int16) []byte {
	request.SetVersion(version)
	return harness.Frame(request, 1)[4:]
}

func TestBadFramesCloseOnlyTheirConnection(t *testing.T) {
	t.Parallel()
	node, bystander := startBeside(t, "frames", 1)
	good := batchOf("one")
	produce := unframed(bystander.producer.ProduceRequest(good), 7)
	beforeRecords := produce[:len(produce)-len(good)-4]
	metadata := unframed(kmsg.NewPtrMetadataRequest(), 1)
	beforeTopics := metadata[:len(metadata)-4]

	for name, frame := range map[string][]byte{
		"size of 2 GiB":                      sizeField(math.MaxInt32),
		"size over socket.request.max.bytes": slices.Concat(sizeField(100<<20+1), produce),
		"negative size":                      sizeField(-1),
		"half a header":                      framed(metadata[:5]),
		"HTTP":                               []byte("GET / HTTP/1.1\r\nHost: varve\r\n\r\n"),
		"TLS":                                {0x16, 3, 1, 2, 0, 1, 0, 1, 0xfc, 3, 3},
		"unknown request":                    framed([]byte{0x7f, 0}, metadata[2:]),
		"negative request":                   framed([]byte{0xff, 0xff}, metadata[2:]),
		"future version":                     framed(unframed(kmsg.NewPtrMetadataRequest(), 99)),
		"client id longer than the frame":    framed(metadata[:8], []byte{0x7f, 0xff, 'x'}),
		"two billion topics":                 framed(beforeTopics, sizeField(math.MaxInt32)),
		"records longer than the frame":      framed(beforeRecords, sizeField(int32(len(good)+1)), good),
		"a good partition, then half of one": secondPartitionCutShort(bystander.producer, good),
	} {
		bystander.run(t, name, func(t *testing.T) {
			conn := fixture.Dial(t, node)
			_, err := conn.Write(frame)
			require.NoError(t, err)
			require.NoError(t, conn.AwaitClose())
		})
	}

	bystander.run(t, "hanging up before the frame's last byte", func(t *testing.T) {
		conn := fixture.Dial(t, node)
		_, err := conn.Write(slices.Concat(sizeField(int32(len(produce)+1)), produce))
		require.NoError(t, err)
		require.NoError(t, conn.Conn.(interface{ CloseWrite() error }).CloseWrite())
		require.NoError(t, conn.AwaitClose())
	})

	bystander.run(t, "ApiVersions from the future is told what to use", func(t *testing.T) {
		conn := fixture.Dial(t, node)
		_, err := conn.Write(framed(unframed(kmsg.NewPtrApiVersionsRequest(), 99)))
		require.NoError(t, err)
		frame, err := conn.ReadFrame()
		require.NoError(t, err)
		var refusal kmsg.ApiVersionsResponse
		require.NoError(t, refusal.ReadFrom(frame[4:]))
		requireCode(t, kerr.UnsupportedVersion, refusal.ErrorCode)
		require.NotEmpty(t, refusal.ApiKeys)
		require.Zero(t, fixture.Do[*kmsg.ApiVersionsResponse](t, conn, 0, kmsg.NewPtrApiVersionsRequest()).ErrorCode)
	})
}

func secondPartitionCutShort(p fixture.Partition, records []byte) []byte {
	request := p.ProduceRequest(records)
	partitions := &request.Topics[0].Partitions
	*partitions = append(*partitions, kmsg.ProduceRequestTopicPartition{Partition: 1, Records: records})
	whole := unframed(request, 7)
	return framed(whole[:len(whole)-10])
}

// The stalled frames claim twelve times the default budget for requests, and an honest client needs a share of it.
func TestStalledFramesCannotUseUpTheMemoryBudget(t *testing.T) {
	t.Parallel()
	const stalled, claimed, budget = 32, 96 << 20, 256 << 20
	node, bystander := startBeside(t, "stalls", 2)
	honest := fixture.Open(t, node, "stalls", 1)
	opening := slices.Concat(sizeField(claimed), unframed(bystander.producer.ProduceRequest(batchOf(strings.Repeat("x", 40_000))), 7))

	bystander.run(t, "large writes go on", func(t *testing.T) {
		for range stalled {
			_, err := fixture.Dial(t, node).Write(opening)
			require.NoError(t, err)
		}
		large := batchOf(strings.Repeat("x", 900_000))
		for offset := range int64(10) {
			require.Equal(t, offset, honest.Append(t, large))
		}
		residentKiB, err := strconv.Atoi(strings.TrimSpace(fixture.Output(t, "", "ps", "-o", "rss=", "-p", strconv.Itoa(node.PID()))))
		require.NoError(t, err)
		require.Less(t, residentKiB<<10, 2*budget, "resident bytes")
	})
}
