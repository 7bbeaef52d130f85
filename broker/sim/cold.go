package sim

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"

	"varve/objectstore"
	"varve/tiering/layout"
	"varve/tiering/manifest"
	"varve/tiering/object"
	"varve/wire/kafka"
	"varve/wire/segment"
)

// contents is what a root refers to.
type contents struct {
	root    *manifest.Root
	objects []manifest.Entry
	// names lists the root, its pages and its segment objects.
	names []string
	// offsets lists those of its records, starting at from.
	offsets []kafka.Offset
	from    kafka.Offset
}

func (b *bucket) readManifest(id kafka.PartitionID, root string) (c contents, err error) {
	serial, err := layout.ParseSerial(root)
	if err != nil {
		return c, err
	}
	load := func(serial layout.Serial) ([]byte, error) {
		c.names = append(c.names, layout.Manifests.Name(id, serial))
		return b.read(c.names[len(c.names)-1])
	}
	data, err := load(serial)
	if err != nil {
		return c, err
	}
	if c.root, err = manifest.DecodeRoot(data); err != nil {
		return c, err
	}
	prefix := layout.Segments.Partition(id)
	err = manifest.Walk(c.root.Entries, func(page manifest.Entry) ([]manifest.Entry, error) {
		data, err := load(page.Serial)
		if err != nil {
			return nil, err
		}
		return manifest.DecodePage(data, page.Level)
	}, func(e manifest.Entry) manifest.Step {
		if e.Level == 0 {
			c.objects, c.names = append(c.objects, e), append(c.names, prefix+e.Serial.String())
		}
		return manifest.Enter
	})
	return c, err
}

// archived is a segment object in memory.
type archived struct {
	*object.Footer
	data []byte
}

func (b *bucket) readObject(id kafka.PartitionID, e manifest.Entry) (a archived, err error) {
	if a.data, err = b.read(layout.Segments.Name(id, e.Serial)); err == nil {
		a.Footer, err = object.DecodeFooter(a.span(e.Footer))
	}
	return a, err
}

func (a archived) span(s object.Span) []byte { return a.data[s.Pos : s.Pos+s.Len] }

// batches returns those that end after from.
func (a archived) batches(from kafka.Offset) (all []byte, err error) {
	for _, c := range a.Chunks {
		data, err := c.Decode(a.span(c.Span))
		if err != nil {
			return nil, err
		}
		read, err := c.Index.Locate(bytes.NewReader(data), segment.Query{From: from, Until: math.MaxInt64, MaxBytes: math.MaxInt64})
		if err != nil {
			return nil, err
		}
		all = append(all, data[read.Pos:][:read.Len]...)
	}
	return all, nil
}

// coldReader is a [replica.ColdReader] that answers at once. The real one has files and goroutines.
type coldReader struct{ *process }

// objects visits those that overlap [from, until), until visit returns false.
func (r coldReader) objects(id kafka.PartitionID, p segment.Pointer, from, until kafka.Offset, visit func(archived) bool) error {
	w := r.w
	if max(w.bucket.downUntil, w.network.cut[r.address()][bucketAddress]) > w.now {
		return errBucketDown
	}
	// A root never changes, so it is enough to see that it is still there.
	c := w.auditor.ledgers[id].roots[p.Root]
	if _, err := w.bucket.Get(context.Background(), c.names[0], 0, objectstore.ToEnd); err != nil {
		return err
	}
	for _, e := range c.objects {
		if max(e.Start, from) >= min(e.End, until) {
			continue
		}
		if a, err := w.bucket.readObject(id, e); err != nil || !visit(a) {
			return err
		}
	}
	return nil
}

// chunks visits those that overlap [from, until), until visit is done or fails.
func (r coldReader) chunks(id kafka.PartitionID, p segment.Pointer, from, until kafka.Offset, visit func(*segment.Index, io.ReaderAt) (done bool, err error)) error {
	var visitErr error
	err := r.objects(id, p, from, until, func(a archived) bool {
		for _, c := range a.Chunks {
			if max(c.Index.Start, from) >= min(c.Index.End, until) {
				continue
			}
			var done bool
			if done, visitErr = visit(&c.Index, bytes.NewReader(must(c.Decode(a.span(c.Span))))); done || visitErr != nil {
				return false
			}
		}
		return true
	})
	if err != nil {
		return err
	}
	return visitErr
}

func (r coldReader) Read(id kafka.PartitionID, p segment.Pointer, q segment.Query, _ chan<- struct{}) (read segment.Read, err error) {
	if q.From < p.Start || q.From >= p.End {
		return read, fmt.Errorf("offset %d is outside the archive, which holds [%d, %d)", q.From, p.Start, p.End)
	}
	err = r.chunks(id, p, q.From, q.From+1, func(x *segment.Index, file io.ReaderAt) (_ bool, err error) {
		if read, err = x.Locate(file, q); err == nil {
			err = read.TrimEmpty()
		}
		return true, err
	})
	return read, err
}

func (r coldReader) SeekTime(_ context.Context, id kafka.PartitionID, p segment.Pointer, timestamp int64, from, until kafka.Offset) (found segment.Stamp, ok bool, err error) {
	err = r.chunks(id, p, from, until, func(x *segment.Index, file io.ReaderAt) (_ bool, err error) {
		found, ok, err = x.SeekTime(file, timestamp, from, until)
		return ok, err
	})
	return found, ok, err
}

func (r coldReader) MaxTimestamp(_ context.Context, id kafka.PartitionID, p segment.Pointer, from, until kafka.Offset) (int64, error) {
	latest := kafka.NoTimestamp
	err := r.chunks(id, p, from, until, func(x *segment.Index, file io.ReaderAt) (bool, error) {
		timestamp, err := x.MaxTimestampIn(file, from, until)
		latest = max(latest, timestamp)
		return false, err
	})
	return latest, err
}

func (r coldReader) epochs(id kafka.PartitionID, p segment.Pointer) (history segment.Epochs, err error) {
	err = r.objects(id, p, p.Start, p.End, func(a archived) bool {
		for _, e := range a.Epochs {
			history = history.With(e.Epoch, e.Start)
		}
		return true
	})
	return history, err
}

func (r coldReader) EpochAt(_ context.Context, id kafka.PartitionID, p segment.Pointer, offset kafka.Offset) (kafka.LeaderEpoch, error) {
	history, err := r.epochs(id, p)
	return history.At(offset), err
}

func (r coldReader) EndOfEpoch(_ context.Context, id kafka.PartitionID, p segment.Pointer, epoch kafka.LeaderEpoch) (kafka.LeaderEpoch, kafka.Offset, error) {
	history, err := r.epochs(id, p)
	found, end := history.EndOf(min(epoch, history.Last()), p.End)
	return found, end, err
}

// StateAtEnd is called by a chore, and so is the one answer that takes time.
func (r coldReader) StateAtEnd(_ context.Context, id kafka.PartitionID, p segment.Pointer) (segment.Epochs, segment.Producers, error) {
	var last archived
	err := remoteBucket(r).request(func(*bucket) error {
		return r.objects(id, p, p.End-1, p.End, func(a archived) bool {
			last = a
			return false
		})
	})
	if err != nil {
		return nil, segment.Producers{}, err
	}
	r.w.Reached[restored]++
	producers, err := object.DecodeProducers(last.span(last.Producers))
	return last.Epochs, producers, err
}
