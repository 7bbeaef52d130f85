package objectstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"unicode"
)

// Errors for a call that no store can serve.
var (
	ErrBadName = errors.New("not a valid object name")
	// ErrRange is for a range that does not lie within its object.
	ErrRange = errors.New("the range is outside the object")
)

// Op is a method of [Store], as errors and metrics name it.
type Op string

// The operations of a [Store].
const (
	OpPut    Op = "put"
	OpCreate Op = "create"
	OpGet    Op = "get"
	OpList   Op = "list"
	OpDelete Op = "delete"
)

// Wrap returns err with the operation and the object's name before it, or nil for nil.
func (op Op) Wrap(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %q: %w", op, name, err)
}

// Check is what a store asks before it starts on a call: that ctx has not ended and that every name is valid.
func (op Op) Check(ctx context.Context, names ...string) error {
	for _, name := range names {
		if err := cmp.Or(ctx.Err(), CheckName(name)); err != nil {
			return op.Wrap(name, err)
		}
	}
	return nil
}

// CheckName accepts the names that mean the same in every store, so that an archive can be copied between them:
// UTF-8 without control characters, in slash-separated elements of which none is empty, "." or "..". Names that start
// with a dot are the store's own.
func CheckName(name string) error {
	switch {
	case len(name) > MaxNameBytes:
		return fmt.Errorf("%w: longer than %d bytes", ErrBadName, MaxNameBytes)
	case !fs.ValidPath(name):
		return fmt.Errorf(`%w: it must be UTF-8, with no empty, "." or ".." element`, ErrBadName)
	case name[0] == '.':
		return fmt.Errorf("%w: it starts with a dot", ErrBadName)
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%w: it has a control character", ErrBadName)
	}
	for element := range strings.SplitSeq(name, "/") {
		if len(element) > maxElementBytes {
			return fmt.Errorf("%w: an element is longer than %d bytes", ErrBadName, maxElementBytes)
		}
	}
	return nil
}

// RangeLength returns how many bytes [Store.Get] yields for pos and length from an object of size bytes, or [ErrRange].
func RangeLength(pos, length, size int64) (int64, error) {
	switch {
	case pos < 0 || pos > size:
		return 0, fmt.Errorf("%w: position %d of %d bytes", ErrRange, pos, size)
	case length == ToEnd:
		return size - pos, nil
	case length < 0 || length > size-pos:
		return 0, fmt.Errorf("%w: %d bytes from position %d of %d", ErrRange, length, pos, size)
	}
	return length, nil
}

// ExactBody returns the first length bytes of body as the result of a [Store.Get] of name. If body ends sooner, Read
// fails with [io.ErrUnexpectedEOF]; every error names the object.
func ExactBody(name string, body io.ReadCloser, length int64) io.ReadCloser {
	return &exactBody{ReadCloser: body, name: name, left: length}
}

type exactBody struct {
	io.ReadCloser
	name string
	left int64
}

func (b *exactBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		return 0, io.EOF
	}
	n, err := b.ReadCloser.Read(p[:min(int64(len(p)), b.left)])
	b.left -= int64(n)
	if b.left == 0 {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, OpGet.Wrap(b.name, err)
}
