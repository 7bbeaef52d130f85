package harness

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Conn is a bare Kafka connection. It negotiates nothing and retries nothing: a request goes at the version set on it.
// Write sends any bytes at all. It is not safe for concurrent use.
type Conn struct {
	net.Conn
	sent int32 // the latest correlation id
}

// Pending is a request whose response has not been read.
type Pending struct {
	request       kmsg.Request
	correlationID int32
}

// Dial connects to a broker's HOST:PORT.
func Dial(broker string) (*Conn, error) {
	conn, err := net.DialTimeout("tcp", broker, Patience)
	if err != nil {
		return nil, err
	}
	return &Conn{Conn: conn}, nil
}

// Frame is a request as it goes on the wire, with its size and header.
func Frame(request kmsg.Request, correlationID int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("harness")).AppendRequest(nil, request, correlationID)
}

// Do sends a request and returns its response.
func (c *Conn) Do(request kmsg.Request) (kmsg.Response, error) {
	pending, err := c.Send(request)
	if err != nil {
		return nil, err
	}
	return c.Receive(pending)
}

// Send writes a request without waiting for its response.
func (c *Conn) Send(request kmsg.Request) (Pending, error) {
	if err := c.SetWriteDeadline(time.Now().Add(Patience)); err != nil {
		return Pending{}, err
	}
	c.sent++
	_, err := c.Write(Frame(request, c.sent))
	return Pending{request, c.sent}, err
}

// Receive reads the next response, which must be the one to pending.
func (c *Conn) Receive(pending Pending) (kmsg.Response, error) {
	name := fmt.Sprintf("%s v%d", kmsg.NameForKey(pending.request.Key()), pending.request.GetVersion())
	frame, err := c.ReadFrame()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	reader := kbin.Reader{Src: frame}
	if id := reader.Int32(); id != pending.correlationID {
		return nil, fmt.Errorf("%s: the response has correlation id %d, not %d", name, id, pending.correlationID)
	}
	response := pending.request.ResponseKind()
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		kmsg.SkipTags(&reader)
	}
	if err := response.ReadFrom(reader.Src); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return response, nil
}

// ReadFrame returns the next response undecoded, from its correlation id on.
func (c *Conn) ReadFrame() ([]byte, error) {
	if err := c.SetReadDeadline(time.Now().Add(Patience)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(c, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(c, frame)
	return frame, err
}

// AwaitClose is an error unless the broker hangs up without another response.
func (c *Conn) AwaitClose() error {
	frame, err := c.ReadFrame()
	switch {
	case err == nil:
		return fmt.Errorf("the broker answered with %d bytes in place of hanging up", len(frame))
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return nil
	}
	return fmt.Errorf("the broker did not hang up: %w", err)
}
