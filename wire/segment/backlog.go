package segment

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/kafka"
)

// Backlog is what compaction has yet to do in a run of archived objects. The zero value is nothing.
type Backlog struct {
	// DirtyBytes were never compacted. The first of them were uploaded at DirtySince, and the last at DirtyLatest.
	DirtyBytes  int64 `json:"dirty_bytes"`
	DirtySince  int64 `json:"dirty_since"`
	DirtyLatest int64 `json:"dirty_latest"`
	// The first tombstone or marker that only waits for its time ends at ExpiryEnd, and may go at ExpiryTime.
	ExpiryEnd  kafka.Offset `json:"expiry_end"`
	ExpiryTime int64        `json:"expiry_time"`
}

// Then returns the backlog of b's objects followed by those of next.
func (b Backlog) Then(next Backlog) Backlog {
	if b.DirtyBytes == 0 {
		b.DirtySince = next.DirtySince
	}
	if b.ExpiryEnd == 0 {
		b.ExpiryEnd, b.ExpiryTime = next.ExpiryEnd, next.ExpiryTime
	}
	b.DirtyBytes, b.DirtyLatest = b.DirtyBytes+next.DirtyBytes, max(b.DirtyLatest, next.DirtyLatest)
	return b
}

// AppendTo encodes the backlog.
func (b Backlog) AppendTo(dst []byte) []byte {
	return AppendNumbers(dst, b.DirtyBytes, b.DirtySince, b.DirtyLatest-b.DirtySince, int64(b.ExpiryEnd), b.ExpiryTime)
}

// DecodeBacklog reads what [Backlog.AppendTo] wrote.
func DecodeBacklog(r *kbin.Reader) Backlog {
	b := Backlog{DirtyBytes: r.Varlong(), DirtySince: r.Varlong()}
	b.DirtyLatest, b.ExpiryEnd, b.ExpiryTime = b.DirtySince+r.Varlong(), kafka.Offset(r.Varlong()), r.Varlong()
	return b
}
