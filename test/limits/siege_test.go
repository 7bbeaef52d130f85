//go:build outside

package limits

import (
	"bytes"
	"crypto/tls"
	"encoding/binary"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"varve/test/fixture"
	"varve/test/harness"
	"varve/wire/batch"
)

// siege is a node under a 1 GiB cap with a plain listener and one with TLS, and a good client of it.
type siege struct {
	*testing.T
	node          *harness.Node
	plain, secure string
	tls           *tls.Config
	good          *kgo.Client
}

func newSiege(t *testing.T) *siege {
	security := fixture.Security(t, harness.TLS)
	node := fixture.Prepare(t, harness.Options{Security: security, Wrapper: newMemoryCap(t, 1<<30).wrapper()})
	spare, err := harness.NewAddress()
	require.NoError(t, err)
	s := &siege{T: t, node: node, plain: spare.At(spare.Kafka), secure: node.Broker(), tls: security.Authority.ClientTLS()}
	s.tls.ServerName, s.tls.CurvePreferences = node.Address.Host, []tls.CurveID{tls.X25519}
	node.Settings = harness.Settings{"listeners": "SSL://" + s.secure + ",PLAINTEXT://" + s.plain}
	require.NoError(t, node.Start())
	fixture.CreateTopic(t, node, "good", 1, nil)
	fixture.CreateTopic(t, node, "bad", 1, nil)
	s.good = fixture.Client(t, node, kgo.ConsumeTopics("good"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	s.goesOn("nothing")
	return s
}

// goesOn has the good client, and a new one, write large and small records, and reads them back.
func (s *siege) goesOn(during string) {
	began := time.Now()
	newcomer := fixture.Client(s, s.node)
	defer newcomer.Close()
	for _, client := range []*kgo.Client{s.good, newcomer} {
		for _, size := range []int{100, 900_000} {
			require.NoError(s, client.ProduceSync(fixture.Context(s), record("good", size)).FirstErr(), during)
			require.Len(s, fixture.Poll(s, s.good, 1)[0].Value, size, during)
		}
	}
	pid := s.node.PID()
	s.Logf("%s: served in %v; %d MiB resident, at most %d", during, time.Since(began).Round(time.Millisecond), statusMiB(s.T, pid, "VmRSS"), statusMiB(s.T, pid, "VmHWM"))
}

// crowd opens connections that each send data in the background, as far as the node takes it, and read nothing.
func (s *siege) crowd(count int, address string, handshake bool, data []byte) []net.Conn {
	conns := make([]net.Conn, count)
	var dialers errgroup.Group
	dialers.SetLimit(16)
	for i := range conns {
		dialers.Go(func() (err error) {
			if conns[i], err = net.Dial("tcp", address); err != nil {
				return err
			}
			socket := conns[i].(*net.TCPConn)
			_, _ = socket.SetReadBuffer(4<<10), socket.SetWriteBuffer(64<<10) // to spare the test's own memory
			conn := net.Conn(socket)
			if handshake {
				secured := tls.Client(socket, s.tls)
				conn, err = secured, secured.Handshake()
			}
			go conn.Write(data) //nolint:errcheck // the node may hang up
			return err
		})
	}
	s.Cleanup(func() { hangUp(conns) })
	require.NoError(s, dialers.Wait())
	return conns
}

func hangUp(conns []net.Conn) {
	for _, conn := range conns {
		if conn != nil {
			conn.Close()
		}
	}
}

func (s *siege) awaitMetric(name string, least float64) {
	fixture.Eventually(s, func(t require.TestingT) {
		value, err := s.node.Metric(name)
		require.NoError(t, err)
		require.GreaterOrEqual(t, value, least, name)
	})
}

// refuses requires that the node hangs up on each of a crowd, and serves the good client meanwhile.
func (s *siege) refuses(what string, count int, data []byte) {
	conns := s.crowd(count, s.plain, false, data)
	s.goesOn(what)
	for _, conn := range conns {
		require.NoError(s, (&harness.Conn{Conn: conn}).AwaitClose(), what)
	}
	hangUp(conns)
}

func frameAt(version int16, request kmsg.Request) []byte {
	request.SetVersion(version)
	return harness.Frame(request, 1)
}

// claiming returns the first bytes of a Produce frame of that size.
func claiming(size, sent int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(size)), append([]byte{0, 0, 0, 9}, make([]byte, sent)...)...)
}

// stuffed is a Metadata request that lists one encoded topic many times.
func stuffed(topic []byte, size int) []byte {
	count := size / len(topic)
	body := binary.AppendUvarint([]byte{0, byte(kmsg.Metadata), 0, 9, 0, 0, 0, 1, 0xff, 0xff, 0}, uint64(count+1))
	body = append(append(body, bytes.Repeat(topic, count)...), 0, 0, 0, 0)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func TestANodeUnderAMemoryCapOutlastsBadClients(t *testing.T) {
	s := newSiege(t)
	plain, hello := s.plain, frameAt(0, new(kmsg.ApiVersionsRequest))
	bad := fixture.Partition{Topic: "bad"}

	// These 5,000 stay for the rest of the test, but for those that the node closes.
	s.crowd(1000, plain, false, nil)
	s.crowd(1000, plain, false, hello)
	s.crowd(1000, plain, false, claiming(30_000, 29_000))
	s.crowd(500, s.secure, true, hello)
	s.crowd(500, s.secure, true, claiming(30_000, 29_000))
	s.crowd(500, s.secure, false, nil)
	s.crowd(500, s.secure, false, append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xff, 0}, make([]byte, 16_000)...))
	s.awaitMetric("varve_connections_open", 4000)
	s.goesOn("5,000 idle and slow connections")

	halfSent := slices.Concat(s.crowd(800, plain, false, claiming(mib, 40_000)), s.crowd(200, plain, false, claiming(100*mib, 40_000)))
	s.awaitMetric("varve_request_memory_bytes", 64*mib)
	s.goesOn("half-sent frames that claim 20 GiB")
	hangUp(halfSent)

	s.refuses("oversized frames", 100, claiming(1<<31-1, 1000))
	s.refuses("a request too long to decode in this memory", 20, stuffed([]byte{1, 1, 9, 0}, 7*mib))
	s.refuses("tag-stuffed requests", 10, stuffed([]byte{1, 1, 9, 0}, mib))
	s.refuses("array-stuffed requests", 10, stuffed([]byte{1, 0}, mib))
	s.refuses("small tag-stuffed requests", 500, stuffed([]byte{1, 1, 9, 0}, 30_000))

	poll := bad.FetchRequest(0, mib)
	poll.MaxWaitMillis, poll.MinBytes = 300_000, 1<<30
	for range 2000 {
		poll.Topics[0].Partitions = append(poll.Topics[0].Partitions, kmsg.FetchRequestTopicPartition{CurrentLeaderEpoch: -1, LastFetchedEpoch: -1})
	}
	polls := s.crowd(150, plain, false, frameAt(fixture.FetchVersion, poll))
	s.awaitMetric("varve_request_working_memory_bytes", 64*mib)
	s.goesOn("long polls with long lists")
	hangUp(polls)

	// Each partition of 6 bytes earns an error of over a hundred, and the replies outgrow what sockets buffer.
	wordy := bad.ProduceRequest(nil)
	wordy.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 60_000)
	refusals, err := s.node.Metric("varve_connections_refused_total")
	require.NoError(t, err)
	deaf := slices.Concat(s.crowd(20, plain, false, frameAt(fixture.ProduceVersion, wordy)), s.crowd(20, s.secure, true, frameAt(fixture.ProduceVersion, wordy)))
	s.goesOn("clients that never read")
	s.awaitMetric("varve_connections_refused_total", refusals+20)
	hangUp(deaf)

	huge := batch.Build(batch.Record{Timestamp: time.Now().UnixMilli(), Value: make([]byte, 80*mib)})
	var bombers []net.Conn
	for _, codec := range []batch.Codec{batch.Gzip, batch.LZ4, batch.Zstd} {
		bomb, err := huge.WithCodec(codec)
		require.NoError(t, err)
		bombers = append(bombers, s.crowd(15, plain, false, frameAt(fixture.ProduceVersion, bad.ProduceRequest(bomb)))...)
	}
	s.goesOn("compression bombs")
	for _, conn := range bombers {
		frame, err := (&harness.Conn{Conn: conn}).ReadFrame()
		require.NoError(t, err)
		reply := kmsg.ProduceResponse{Version: fixture.ProduceVersion}
		require.NoError(t, reply.ReadFrom(frame[5:]))
		require.Contains(t, []int16{kerr.MessageTooLarge.Code, kerr.RequestTimedOut.Code}, reply.Topics[0].Partitions[0].ErrorCode)
	}
	s.goesOn("the end")
	require.True(t, s.node.Running())
}
