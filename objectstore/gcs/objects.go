package gcs

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http/httptrace"
	"sync/atomic"

	"cloud.google.com/go/storage"
	"google.golang.org/api/iterator"

	"varve/objectstore"
	"varve/objectstore/remote"
)

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := objectstore.OpPut.Check(ctx, name); err != nil {
		return err
	}
	return s.explain(objectstore.OpPut, name, s.write(ctx, s.object(name), io.NewSectionReader(body, 0, size)))
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, name string, body []byte) error {
	if err := objectstore.OpCreate.Check(ctx, name); err != nil {
		return err
	}
	object := s.object(name).If(storage.Conditions{DoesNotExist: true})
	return s.explain(objectstore.OpCreate, name, s.write(ctx, object, io.NewSectionReader(bytes.NewReader(body), 0, int64(len(body)))))
}

func (s *Store) write(ctx context.Context, object *storage.ObjectHandle, body *io.SectionReader) error {
	// A sum that is sent ahead makes the store refuse a body that changed on its way, before the object exists.
	sum, err := remote.CRC32C(body)
	if err != nil {
		return err
	}
	// Ending the context is what abandons an upload.
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	w := object.NewWriter(ctx)
	w.CRC32C, w.SendCRC32C, w.ContentType = sum, true, "application/octet-stream"
	w.StorageClass, w.KMSKeyName = remote.ClassFor(s.class, body.Size()), s.kmsKey
	// The SDK buffers one chunk. With room to spare in it, the object goes in one request.
	w.ChunkSize = int(min(body.Size()+1, remote.BufferBytes))
	if err := remote.Copy(w, body); err != nil {
		return err
	}
	return w.Close()
}

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, name string, pos, length int64) (io.ReadCloser, error) {
	return remote.Get(ctx, name, pos, length, func(first, count int64) (remote.Reply, error) {
		if count == 0 {
			count = -1
		}
		ctx, end := limitRequests(ctx)
		body, err := s.object(name).NewRangeReader(ctx, first, count)
		if err != nil {
			end(nil)
			return remote.Reply{}, s.explain(objectstore.OpGet, name, err)
		}
		return remote.Reply{Body: download{body, ctx, end}, First: body.Attrs.StartOffset, Size: body.Attrs.Size}, nil
	})
}

var errKeepsBreaking = errors.New("the download keeps breaking off")

// limitRequests bounds a read. The SDK resumes a broken one without a pause and without end.
func limitRequests(ctx context.Context) (context.Context, context.CancelCauseFunc) {
	ctx, end := context.WithCancelCause(ctx)
	var requests atomic.Int32
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {
		if requests.Add(1) > 2*remote.MaxAttempts {
			end(errKeepsBreaking)
		}
	}}), end
}

type download struct {
	body *storage.Reader
	ctx  context.Context
	end  context.CancelCauseFunc
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	if errors.Is(err, context.Canceled) {
		err = context.Cause(d.ctx)
	}
	return n, err
}

func (d download) Close() error {
	defer d.end(nil)
	return d.body.Close()
}

// List implements [objectstore.Store].
func (s *Store) List(ctx context.Context, prefix, after string) iter.Seq2[objectstore.Object, error] {
	return remote.List(ctx, s.prefix, prefix, after, func(prefix, from string, visit func(string, int64) bool) error {
		query := &storage.Query{Prefix: prefix, StartOffset: from, Projection: storage.ProjectionNoACL}
		if err := query.SetAttrSelection([]string{"Name", "Size"}); err != nil {
			return err
		}
		for objects := s.bucket.Objects(ctx, query); ; {
			object, err := objects.Next()
			if errors.Is(err, iterator.Done) {
				return nil
			}
			if err != nil || !visit(object.Name, object.Size) {
				return err
			}
		}
	}, s.explain)
}

// Delete implements [objectstore.Store].
func (s *Store) Delete(ctx context.Context, names ...string) error {
	return remote.DeleteEach(ctx, names, func(ctx context.Context, name string) error {
		if err := s.explain(objectstore.OpDelete, name, s.object(name).Delete(ctx)); !errors.Is(err, objectstore.ErrNotFound) {
			return err
		}
		return nil
	})
}
