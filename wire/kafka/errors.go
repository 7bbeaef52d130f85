package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxMessageBytes keeps a message that echoes its input well inside the protocol's 32,767-byte strings.
const maxMessageBytes = 1024

type codedError struct {
	code  *kerr.Error
	cause error
}

func (e *codedError) Error() string   { return e.cause.Error() }
func (e *codedError) Unwrap() []error { return []error{e.code, e.cause} }

// Errorf returns an error with the given text that matches code under [errors.Is]. It takes %w.
func Errorf(code *kerr.Error, format string, args ...any) error {
	return &codedError{code: code, cause: fmt.Errorf(format, args...)}
}

// Code returns the outermost Kafka code in err: 0 for nil, UNKNOWN_SERVER_ERROR if it has none.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[*kerr.Error](err); ok {
		return coded.Code
	}
	return kerr.UnknownServerError.Code
}

// Message returns err's text, cut to fit a reply's error message field, or nil for nil.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	text := err.Error()
	return new(strings.ToValidUTF8(text[:min(len(text), maxMessageBytes)], "?"))
}
