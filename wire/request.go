// Package wire is Kafka's bytes on a socket: frames read under a memory budget, request headers, guarded decoding,
// and replies that carry file ranges, which leave by sendfile.
package wire

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Header is what precedes a request's body.
type Header struct {
	Key           kmsg.Key
	Version       int16
	CorrelationID int32
	// ClientID aliases the frame.
	ClientID []byte
	// Flexible says that the body uses compact lengths and tagged fields.
	Flexible bool
}

// Frame is one request. Its bytes are valid until the [Reader] that returned it is next used.
type Frame struct {
	Header
	Body []byte
}

var errMalformedHeader = errors.New("malformed request header")

func parseFrame(data []byte, flexible bool) (Frame, error) {
	r := fieldReader{Reader: kbin.Reader{Src: data}, flexible: flexible}
	h := Header{Key: kmsg.Key(r.Int16()), Version: r.Int16(), CorrelationID: r.Int32(), Flexible: flexible}
	if n := r.Int16(); n > 0 { // never compact, even in a flexible header
		h.ClientID = r.Span(int(n))
	}
	if r.skipTags(); !r.Ok() {
		return Frame{}, errMalformedHeader
	}
	return Frame{Header: h, Body: r.Src}, nil
}
