package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// UseBudget has later frames take their memory from another budget, and releases the last.
func (r *Reader) UseBudget(budget *Budget) {
	r.Finish()
	r.policy.Budget = budget
}

// NextToken returns the next frame without a header, as SASL messages come after SaslHandshake v0.
func (r *Reader) NextToken(maxBytes int) (string, error) {
	r.Release()
	defer r.Release()
	if err := r.await(); err != nil {
		return "", err
	}
	head, err := r.peek(lengthSize)
	if err != nil {
		return "", err
	}
	size := binary.BigEndian.Uint32(head)
	if int64(size) > int64(maxBytes) {
		return "", fmt.Errorf("a SASL message of %d bytes exceeds the limit of %d", size, maxBytes)
	}
	_, _ = r.in.Discard(lengthSize) // cannot fail after the Peek
	data, err := r.readBody(int(size))
	return string(data), err
}

// Token adds the answer to what [Reader.NextToken] returned.
func (w *Writer) Token(token string) {
	w.buffer = append(kbin.AppendInt32(w.buffer, int32(len(token))), token...)
}
