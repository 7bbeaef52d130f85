package manifest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"

	"varve/tiering/layout"
	"varve/tiering/object"
	"varve/wire/kafka"
	"varve/wire/segment"
)

func rootFormat() segment.Format {
	return segment.Format{Name: "manifest root", Magic: [4]byte{'V', 'M', 'R', 'T'}, Version: 1}
}

func pageFormat() segment.Format {
	return segment.Format{Name: "manifest page", Magic: [4]byte{'V', 'M', 'P', 'G'}, Version: 1}
}

func listFormat() segment.Format {
	return segment.Format{Name: "garbage list", Magic: [4]byte{'V', 'M', 'G', 'L'}, Version: 1}
}

// EncodeRecord returns the commit record for a root. Every leader writes the same bytes for it.
func EncodeRecord(root layout.Serial) []byte {
	return segment.Format{Name: "commit record", Magic: [4]byte{'V', 'M', 'C', 'R'}, Version: 1}.Encode(root.AppendTo)
}

func (r *Root) encode() []byte {
	return rootFormat().Encode(func(dst []byte) []byte {
		dst = segment.AppendNumbers(dst, int64(r.Start), int64(r.End), int64(r.LastEpoch))
		dst = appendEntry(segment.AppendNumbers(dst, int64(r.CleanedTo), int64(r.MergedTo), int64(r.Unmerged), r.Rewrites), r.First)
		return appendGarbage(appendEntries(dst, r.Entries), r.Garbage)
	})
}

// DecodeRoot reads what [Edit.Finish] returned.
func DecodeRoot(data []byte) (*Root, error) {
	var root Root
	err := rootFormat().Decode(data, func(r *kbin.Reader) {
		root = Root{
			Start: kafka.Offset(r.Varlong()), End: kafka.Offset(r.Varlong()), LastEpoch: kafka.LeaderEpoch(r.Varlong()),
			CleanedTo: kafka.Offset(r.Varlong()), MergedTo: kafka.Offset(r.Varlong()), Unmerged: int(r.Varlong()), Rewrites: r.Varlong(),
			First: decodeEntry(r), Entries: decodeEntries(r), Garbage: decodeGarbage(r),
		}
	})
	if err != nil {
		return nil, err
	}
	return &root, nil
}

func encodePage(entries []Entry) []byte {
	return pageFormat().Encode(func(dst []byte) []byte { return appendEntries(dst, entries) })
}

// DecodePage reads a page of the given level.
func DecodePage(data []byte, level int) (entries []Entry, err error) {
	if err := pageFormat().Decode(data, func(r *kbin.Reader) { entries = decodeEntries(r) }); err != nil {
		return nil, err
	}
	if len(entries) == 0 || slices.ContainsFunc(entries, func(e Entry) bool { return e.Level < 0 || e.Level >= level }) {
		return nil, fmt.Errorf("not a manifest page of level %d", level)
	}
	return entries, nil
}

func encodeList(garbage []Garbage) []byte {
	return listFormat().Encode(func(dst []byte) []byte { return appendGarbage(dst, garbage) })
}

// DecodeContents reads the garbage list or the page that g names, and returns the garbage that it refers to.
func (g Garbage) DecodeContents(data []byte) (garbage []Garbage, err error) {
	if g.Kind == Tree {
		entries, err := DecodePage(data, g.Level)
		for _, e := range entries {
			garbage = append(garbage, e.asGarbage())
		}
		return garbage, err
	}
	if err := listFormat().Decode(data, func(r *kbin.Reader) { garbage = decodeGarbage(r) }); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(garbage, func(inner Garbage) bool { return inner.listLevel() >= g.Level }) {
		return nil, errors.New("a garbage list holds another that is no lower than itself")
	}
	return garbage, nil
}

func appendEntry(dst []byte, e Entry) []byte {
	dst = e.AppendTo(e.Serial.AppendTo(dst))
	return e.Backlog.AppendTo(segment.AppendNumbers(dst, int64(e.Level), e.Date, int64(e.LastEpoch), e.Footer.Pos, e.Footer.Len))
}

func decodeEntry(r *kbin.Reader) Entry {
	return Entry{
		Serial: layout.DecodeSerial(r), Extent: segment.DecodeExtent(r), Level: int(r.Varlong()), Date: r.Varlong(),
		LastEpoch: kafka.LeaderEpoch(r.Varlong()), Footer: object.Span{Pos: r.Varlong(), Len: r.Varlong()},
		Backlog: segment.DecodeBacklog(r),
	}
}

func appendEntries(dst []byte, entries []Entry) []byte {
	dst = segment.AppendNumbers(dst, int64(len(entries)))
	for _, e := range entries {
		dst = appendEntry(dst, e)
	}
	return dst
}

func decodeEntries(r *kbin.Reader) []Entry {
	return segment.DecodeList(r, func() Entry { return decodeEntry(r) })
}

func appendGarbage(dst []byte, garbage []Garbage) []byte {
	dst = segment.AppendNumbers(dst, int64(len(garbage)))
	for _, g := range garbage {
		dst = g.Until.AppendTo(g.Serial.AppendTo(segment.AppendNumbers(dst, int64(g.Kind), int64(g.Level), g.Since)))
	}
	return dst
}

func decodeGarbage(r *kbin.Reader) []Garbage {
	return segment.DecodeList(r, func() Garbage {
		return Garbage{
			Kind: Kind(r.Varlong()), Level: int(r.Varlong()), Since: r.Varlong(),
			Serial: layout.DecodeSerial(r), Until: layout.DecodeSerial(r),
		}
	})
}
