package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"strings"

	"varve/objectstore"
)

// Reply is a store's answer to a read.
type Reply struct {
	Body io.ReadCloser
	// First is the position of the body's first byte, and Size that of the whole object.
	First, Size int64
}

// ParseReply makes a reply of an HTTP body and its Content-Range and Content-Length headers. It closes the body on error.
func ParseReply(body io.ReadCloser, contentRange *string, contentLength *int64) (Reply, error) {
	reply := Reply{Body: body}
	var last int64
	if contentRange == nil && contentLength != nil {
		reply.Size = *contentLength
		return reply, nil
	} else if contentRange != nil {
		if _, err := fmt.Sscanf(*contentRange, "bytes %d-%d/%d", &reply.First, &last, &reply.Size); err == nil {
			return reply, nil
		}
	}
	body.Close()
	return reply, errors.New("the store, or a proxy before it, did not say which bytes it sent")
}

// Get is [objectstore.Store.Get] around fetch, which asks for count bytes from first, or with a count of 0 for all the
// rest, and whose errors name the object.
func Get(ctx context.Context, name string, pos, length int64, fetch func(first, count int64) (Reply, error)) (io.ReadCloser, error) {
	if err := objectstore.OpGet.Check(ctx, name); err != nil {
		return nil, err
	}
	if _, err := objectstore.RangeLength(pos, length, math.MaxInt64); err != nil {
		return nil, objectstore.OpGet.Wrap(name, objectstore.ErrRange)
	}
	first, count := httpRange(pos, length)
	reply, err := fetch(first, count)
	if err != nil {
		return nil, err
	}
	if reply.First != first {
		err = fmt.Errorf("the store, or a proxy before it, answered a read from byte %d with the bytes from %d", first, reply.First)
	} else if length, err = objectstore.RangeLength(pos, length, reply.Size); err == nil {
		_, err = io.CopyN(io.Discard, reply.Body, pos-first)
	}
	if err != nil {
		reply.Body.Close()
		return nil, objectstore.OpGet.Wrap(name, err)
	}
	return objectstore.ExactBody(name, reply.Body, length), nil
}

// httpRange returns what to ask for. HTTP has no empty range, so one that may be empty starts a byte early, or is the
// whole object.
func httpRange(pos, length int64) (first, count int64) {
	switch {
	case length > 0:
		return pos, length
	case pos == 0:
		return 0, 0
	case length == 0:
		return pos - 1, 1
	}
	return pos - 1, 0
}

// Walk gives visit the objects whose keys start with prefix, until it returns false. It may leave out keys up to from,
// which is empty or starts with prefix.
type Walk func(prefix, from string, visit func(key string, size int64) bool) error

// List is [objectstore.Store.List] around walk, for a store in folder. It passes over keys that no object can have,
// such as a web console's folders. explain names the operation in any error.
func List(ctx context.Context, folder, prefix, after string, walk Walk,
	explain func(objectstore.Op, string, error) error,
) iter.Seq2[objectstore.Object, error] {
	return func(yield func(objectstore.Object, error) bool) {
		var from string
		within := after != "" && strings.HasPrefix(after, prefix)
		if within {
			from = folder + after
		}
		err := ctx.Err()
		// Some stores refuse a starting point outside the prefix.
		if err == nil && (within || after <= prefix) {
			var last string
			var disorder error
			err = walk(folder+prefix, from, func(key string, size int64) bool {
				name, ours := strings.CutPrefix(key, folder)
				if !ours || objectstore.CheckName(name) != nil {
					return true
				}
				if name <= last {
					disorder = fmt.Errorf("the store lists %q after %q, and Varve needs one that lists in byte order", name, last)
					return false
				}
				last = name
				return name <= after || yield(objectstore.Object{Name: name, Size: size}, nil)
			})
			err = cmp.Or(disorder, err)
		}
		if err != nil {
			yield(objectstore.Object{}, explain(objectstore.OpList, prefix, err))
		}
	}
}
