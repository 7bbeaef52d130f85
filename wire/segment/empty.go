package segment

import "varve/wire/batch"

// The empty batches that compaction leaves tell a consumer nothing, and two in a row make kafka-go panic.

// TrimEmpty drops the range's leading empty batches, except a last one, and cuts it before any two in a row.
func (r *Read) TrimEmpty() error {
	scanner := NewScanner(r.File, r.Pos+r.Len)
	defer scanner.Close()
	scanner.MoveTo(r.Pos)
	for started, afterEmpty := false, false; scanner.Next(); {
		empty := scanner.Header().Count() == 0
		if started && empty && afterEmpty {
			break
		}
		if !started {
			r.Pos, started = scanner.Pos(), !empty
		}
		r.Len, r.Next, afterEmpty = scanner.End()-r.Pos, scanner.Header().End(), empty
	}
	return scanner.Err()
}

// IsVoid reports whether a trimmed range is one batch without records.
func (r *Read) IsVoid() bool { return r.Len == batch.HeaderSize }
