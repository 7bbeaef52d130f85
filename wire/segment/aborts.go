package segment

import (
	"sort"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/kafka"
)

// Abort is an aborted transaction: its first record, and the marker that ended it.
type Abort struct {
	ProducerID    int64
	First, Marker kafka.Offset
}

// Aborts is a list of aborted transactions in the order of their markers.
type Aborts []Abort

// Overlapping returns, in a new slice, those with a record or their marker in or around [from, until).
func (a Aborts) Overlapping(from, until kafka.Offset) Aborts {
	var found Aborts
	for _, abort := range a[sort.Search(len(a), func(i int) bool { return a[i].Marker >= from }):] {
		if abort.First < until {
			found = append(found, abort)
		}
	}
	return found
}

// AppendTo encodes the list.
func (a Aborts) AppendTo(dst []byte) []byte {
	dst = AppendNumbers(dst, int64(len(a)))
	for _, abort := range a {
		dst = AppendNumbers(dst, abort.ProducerID, int64(abort.First), int64(abort.Marker))
	}
	return dst
}

// DecodeAborts reads what [Aborts.AppendTo] wrote.
func DecodeAborts(r *kbin.Reader) Aborts {
	return DecodeList(r, func() Abort {
		return Abort{r.Varlong(), kafka.Offset(r.Varlong()), kafka.Offset(r.Varlong())}
	})
}
