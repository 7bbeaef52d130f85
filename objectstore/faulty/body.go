package faulty

import (
	"bytes"
	"context"
	"io"
	"time"

	"varve/objectstore"
)

// body counts and paces what a caller reads.
type body struct {
	io.ReadCloser
	ctx   context.Context
	store *Store
	name  string
	rate  int64
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err := wait(b.ctx, transferTime(int64(n), b.rate)); err != nil {
		return 0, objectstore.OpGet.Wrap(b.name, err)
	}
	b.store.locked(func() { b.store.counts.BytesRead += int64(n) })
	return n, err
}

// cutShort consumes whole and returns a body that fails after the first half of it.
func cutShort(name string, whole io.ReadCloser) (io.ReadCloser, error) {
	defer whole.Close()
	data, err := io.ReadAll(whole)
	if err != nil {
		return nil, err
	}
	failure := failingReader{objectstore.OpGet.Wrap(name, ErrInjected)}
	return io.NopCloser(io.MultiReader(bytes.NewReader(data[:len(data)/2]), failure)), nil
}

type failingReader struct{ err error }

func (r failingReader) Read([]byte) (int, error) { return 0, r.err }

func transferTime(size, bytesPerSecond int64) time.Duration {
	if bytesPerSecond == 0 {
		return 0
	}
	return time.Duration(float64(size) / float64(bytesPerSecond) * float64(time.Second))
}

func wait(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
