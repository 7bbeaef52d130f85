package segment

import (
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/wire/kafka"
)

// EpochStart is the first offset that a leader epoch wrote, or would have written.
type EpochStart struct {
	Epoch kafka.LeaderEpoch
	Start kafka.Offset
}

// Epochs is a log's history of leaders, rising in both epoch and offset. No method changes its receiver.
type Epochs []EpochStart

// Last returns the newest epoch, or [kafka.NoEpoch].
func (h Epochs) Last() kafka.LeaderEpoch {
	if len(h) == 0 {
		return kafka.NoEpoch
	}
	return h[len(h)-1].Epoch
}

// With records that epoch writes at offset, the end of the log. Epochs that wrote nothing give way to it.
func (h Epochs) With(epoch kafka.LeaderEpoch, offset kafka.Offset) Epochs {
	if epoch == h.Last() {
		return h
	}
	if h = h.Before(offset); epoch == h.Last() {
		return h
	}
	return append(slices.Clip(h), EpochStart{epoch, offset})
}

// Before returns the history of a log that is cut to end at offset.
func (h Epochs) Before(offset kafka.Offset) Epochs {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].Start >= offset })]
}

// From drops the epochs that ended before offset. It keeps the one that wrote offset-1, which a log that starts at
// offset needs in order to compare itself with another.
func (h Epochs) From(offset kafka.Offset) Epochs { return h[max(len(h.Before(offset))-1, 0):] }

// At returns the epoch that offset belongs to, or [kafka.NoEpoch] if the history starts later.
func (h Epochs) At(offset kafka.Offset) kafka.LeaderEpoch { return h.Before(offset + 1).Last() }

// EndOf returns the newest known epoch that is at most epoch, and where it ends: at the next one's start, or at
// logEnd. For an epoch older than all it returns that epoch and the first known start; for one newer than all,
// or with no history, it returns -1 twice. These are the answers of Kafka's OffsetForLeaderEpoch.
func (h Epochs) EndOf(epoch kafka.LeaderEpoch, logEnd kafka.Offset) (kafka.LeaderEpoch, kafka.Offset) {
	next := sort.Search(len(h), func(i int) bool { return h[i].Epoch > epoch })
	switch {
	case epoch < 0 || epoch > h.Last():
		return kafka.NoEpoch, kafka.NoOffset
	case next == len(h):
		return epoch, logEnd
	case next == 0:
		return epoch, h[0].Start
	default:
		return h[next-1].Epoch, h[next].Start
	}
}

// AppendTo encodes the history.
func (h Epochs) AppendTo(dst []byte) []byte {
	dst = AppendNumbers(dst, int64(len(h)))
	for _, e := range h {
		dst = AppendNumbers(dst, int64(e.Epoch), int64(e.Start))
	}
	return dst
}

// DecodeEpochs reads what [Epochs.AppendTo] wrote.
func DecodeEpochs(r *kbin.Reader) Epochs {
	return DecodeList(r, func() EpochStart {
		return EpochStart{kafka.LeaderEpoch(r.Varlong()), kafka.Offset(r.Varlong())}
	})
}
