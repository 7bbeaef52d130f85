package wire

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"varve/wire/segment"
)

// sink counts writes and drops them.
type sink struct {
	net.Conn
	writes, bytes int
}

func (s *sink) Write(data []byte) (int, error) {
	s.writes, s.bytes = s.writes+1, s.bytes+len(data)
	return len(data), nil
}

// sealedPair returns a writer over TLS, what lies below that, and the other end.
func sealedPair(t *testing.T) (*Writer, *gatherer, net.Conn) {
	lender := httptest.NewTLSServer(nil) // of a certificate
	defer lender.Close()
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer tcp.Close()
	dialled := make(chan net.Conn)
	go func() {
		client, _ := tls.Dial("tcp", tcp.Addr().String(), lender.Client().Transport.(*http.Transport).TLSClientConfig)
		dialled <- client
	}()
	server, err := NewTLSListener(tcp, &tls.Config{Certificates: lender.TLS.Certificates, DynamicRecordSizingDisabled: true}).Accept()
	require.NoError(t, err)
	require.NoError(t, server.(*tls.Conn).Handshake())
	client := <-dialled
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	return &Writer{conn: server}, gathererOf(server), client
}

func TestRepliesOverTLSArriveAsTheyWereGathered(t *testing.T) {
	w, below, client := sealedPair(t)
	data := make([]byte, 3*largeRecords*recordBytes)
	_, _ = rand.Read(data)
	sizes := rapid.OneOf(rapid.IntRange(0, len(data)), rapid.SampledFrom([]int{0, 1, recordBytes, recordBytes + 1, largeRecords * recordBytes}))
	rapid.Check(t, func(t *rapid.T) {
		below.listener.writers.Store(rapid.SampledFrom([]int32{0, maxLargeChunks}).Draw(t, "other writers"))
		var want []byte
		for _, size := range rapid.SliceOfN(sizes, 1, 4).Draw(t, "parts") {
			at := len(data) - size
			if want = append(want, data[at:]...); rapid.Bool().Draw(t, "is a range") {
				w.addRange(segment.Range{File: bytes.NewReader(data), Pos: int64(at), Len: int64(size)})
			} else {
				w.buffer = append(w.buffer, data[at:]...)
			}
		}
		flushed := make(chan error)
		go func() { flushed <- w.Flush() }()
		got := make([]byte, len(want))
		_, err := io.ReadFull(client, got)
		require.NoError(t, err)
		require.NoError(t, <-flushed)
		require.True(t, bytes.Equal(want, got))
	})
}

func TestAFetchOverTLSTakesFewWritesAndNoAllocation(t *testing.T) {
	w, below, _ := sealedPair(t)
	const size, header, overhead = 1 << 20, 100, 22
	counted, records := &sink{Conn: below.Conn}, segment.Range{File: bytes.NewReader(make([]byte, size)), Len: size - header}
	below.Conn = counted
	fetch := func() {
		w.buffer = append(w.buffer, make([]byte, header)...)
		w.addRange(records)
		_ = w.Flush()
	}
	fetch()
	require.Equal(t, 4, counted.writes)
	require.Equal(t, size+size/recordBytes*overhead, counted.bytes, "every record is full")
	// The race detector makes pools forget, so not every run can be free of allocation.
	least := testing.AllocsPerRun(1, fetch)
	for i := 0; least > 0 && i < 1000; i++ {
		least = testing.AllocsPerRun(1, fetch)
	}
	require.Zero(t, least)
	require.NoError(t, w.err)

	counted.writes, records.Pos = 0, size-1
	fetch()
	require.ErrorContains(t, w.err, "read records for a reply")
	require.Zero(t, counted.writes, "what the chunk held before must not leave")
}
