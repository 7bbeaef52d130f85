package segment

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"varve/wire/batch"
)

// windowSize is how much one read brings in, so that small batches do not cost a system call each.
// sweepSize is the same for a scan that needs every byte.
const windowSize, sweepSize = 4 << 10, 256 << 10

// DamageError says that the bytes at a position are not a batch. An error of the disk itself is never one.
type DamageError struct {
	Pos   int64
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("damaged at position %d: %v", e.Pos, e.Cause)
}

var scanners = sync.Pool{New: func() any { return new(Scanner) }}

// Scanner walks the batches of a file by their headers, and reads a whole one only on request.
type Scanner struct {
	file      io.ReaderAt
	limit     int64
	pos, end  int64 // of the current batch
	window    []byte
	windowPos int64
	sweeping  bool
	err       error
}

// NewScanner returns a scanner at position 0 that stops at limit. The caller must Close it.
func NewScanner(file io.ReaderAt, limit int64) *Scanner {
	s := scanners.Get().(*Scanner)
	*s = Scanner{file: file, limit: limit, window: s.window[:0]}
	return s
}

// Close gives back the scanner's buffer.
func (s *Scanner) Close() {
	s.file = nil
	scanners.Put(s)
}

// Sweep says that every batch up to the limit will be read whole, so that it pays to read far ahead.
func (s *Scanner) Sweep() { s.sweeping = true }

// MoveTo makes the batch at pos the next one.
func (s *Scanner) MoveTo(pos int64) { s.end = pos }

// Next moves to the next batch. It returns false at the limit or after an error.
func (s *Scanner) Next() bool {
	if s.err != nil || s.end >= s.limit {
		return false
	}
	s.pos = s.end
	header := s.load(min(batch.HeaderSize, s.limit-s.pos))
	if s.err != nil {
		return false
	}
	if err := batch.CheckHeader(header); err != nil {
		return s.damaged(err)
	}
	if s.end = s.pos + header.Size(); s.end > s.limit {
		return s.damaged(fmt.Errorf("batch claims %d bytes but only %d follow", header.Size(), s.limit-s.pos))
	}
	return true
}

// Pos is where the current batch starts.
func (s *Scanner) Pos() int64 { return s.pos }

// End is where the current batch ends.
func (s *Scanner) End() int64 { return s.end }

// Header returns the current batch's header, which is valid until Next or Whole.
func (s *Scanner) Header() batch.Batch { return s.window[s.pos-s.windowPos:][:batch.HeaderSize] }

// Whole returns the current batch with its checksum verified, valid until Next. On an error it returns nil.
func (s *Scanner) Whole() batch.Batch {
	data := s.load(s.end - s.pos)
	if s.err != nil {
		return nil
	}
	whole, _, err := batch.Cut(data)
	if err != nil {
		s.damaged(err)
	}
	return whole
}

// Err returns what stopped the scan short of its limit: a [*DamageError], or the file's own error.
func (s *Scanner) Err() error { return s.err }

func (s *Scanner) records(visit func(batch.Record) bool) {
	if whole := s.Whole(); whole != nil {
		if err := whole.Records(visit); err != nil {
			s.damaged(err)
		}
	}
}

func (s *Scanner) damaged(cause error) bool {
	s.err = &DamageError{Pos: s.pos, Cause: cause}
	return false
}

// load returns the n bytes at the current position.
func (s *Scanner) load(n int64) batch.Batch {
	if s.pos < s.windowPos || s.pos+n > s.windowPos+int64(len(s.window)) {
		least := int64(windowSize)
		if s.sweeping && n < sweepSize/16 { // The batch that a window cuts off is read again, so it must be small.
			least = sweepSize
		}
		size := int(min(max(n+batch.HeaderSize, least), s.limit-s.pos))
		s.window, s.windowPos = slices.Grow(s.window[:0], size)[:size], s.pos
		got, err := s.file.ReadAt(s.window, s.pos)
		s.window = s.window[:got]
		switch {
		case int64(got) >= n:
		case errors.Is(err, io.EOF):
			s.damaged(errors.New("the file ends early"))
			return nil
		default:
			s.err = err
			return nil
		}
	}
	return s.window[s.pos-s.windowPos:][:n]
}
