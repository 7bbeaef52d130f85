package wire

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Decode parses a frame of any key but Produce. The result shares nothing with the frame, which it releases. It is
// charged to the budget until Finish, together with the bytes that answering it is expected to take.
func (r *Reader) Decode(frame Frame, expected func(kmsg.Request) int64) (kmsg.Request, error) {
	defer r.Release()
	request, err := r.decode(frame, 0)
	if err != nil {
		return nil, err
	}
	more := expected(request)
	if more <= maxFreeBytes {
		return request, nil
	}
	// It is decoded afresh, so that it holds nothing but its frame while it waits for the larger amount.
	r.policy.Budget.work.shrink(&r.work, 0)
	return r.decode(frame, more)
}

func (r *Reader) decode(frame Frame, expected int64) (kmsg.Request, error) {
	size := int64(len(frame.Body))
	if err := r.Reserve(size*decodeAmplification + expected); err != nil {
		return nil, err
	}
	request := frame.Key.Request()
	request.SetVersion(frame.Version)
	if err := request.ReadFrom(bytes.Clone(frame.Body)); err != nil {
		return nil, fmt.Errorf("malformed %s v%d request: %w", frame.Key.Name(), frame.Version, err)
	}
	if r.work.size == 0 || r.policy.Trusted {
		r.policy.Budget.work.shrink(&r.work, 0)
		return request, nil
	}
	var w weight
	switch w.add(reflect.ValueOf(request).Elem()); {
	case w.tags > maxUnknownTags:
		return nil, fmt.Errorf("%s request has %d unknown tagged fields, and the limit is %d", frame.Key.Name(), w.tags, maxUnknownTags)
	case w.items > maxShortItems+size/minItemBytes:
		return nil, fmt.Errorf("%s request of %d bytes lists %d items, most of them empty", frame.Key.Name(), size, w.items)
	}
	r.policy.Budget.work.shrink(&r.work, 2*size+(w.items+w.tags)*ItemBytes+expected)
	return request, nil
}

// Reserve waits until the request in progress may use that much memory. The request must have none reserved.
func (r *Reader) Reserve(bytes int64) error {
	if bytes <= maxFreeBytes {
		return nil
	}
	work := r.policy.Budget.work
	return work.acquire(r.ctx, &r.work, min(bytes, work.total/2), bytes > work.total/ordinaryShare)
}

// weight counts what a decoded request holds.
type weight struct{ items, tags int64 }

// add takes in a struct that can be addressed.
func (w *weight) add(v reflect.Value) {
	if v.Type() == reflect.TypeFor[kmsg.Tags]() {
		w.tags += int64(v.Addr().Interface().(*kmsg.Tags).Len())
		return
	}
	for i := range v.NumField() { //nolint:modernize // Fields allocates a description of each
		switch field := reflect.Indirect(v.Field(i)); field.Kind() {
		case reflect.Struct:
			w.add(field)
		case reflect.Slice:
			w.addList(field)
		default:
		}
	}
}

func (w *weight) addList(list reflect.Value) {
	kind := list.Type().Elem().Kind()
	if kind != reflect.Uint8 {
		w.items += int64(list.Len())
	}
	for i := 0; kind == reflect.Struct && i < list.Len(); i++ {
		w.add(list.Index(i))
	}
}
