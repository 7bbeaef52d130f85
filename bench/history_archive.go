package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"varve/objectstore/s3/s3test"
	"varve/tiering/layout"
	"varve/tiering/manifest"
	"varve/tiering/object"
	"varve/wire/batch"
	"varve/wire/kafka"
	"varve/wire/segment"
)

const (
	// manifestFanout and chunkBytes are those that a node writes with.
	manifestFanout = 256
	chunkBytes     = mib
	// An object that is only an entry stands for a segment of the default size. One that is read has storedBatches.
	fullBatches   = 128 * mib / (batchRecords * valueBytes)
	storedBatches = 4
	// objectInterval is the time from one object's first record to the next one's. Records are a millisecond apart.
	objectInterval = 3 * time.Minute
	// historyEpoch is above any leader epoch of the node that made the topic, so the history outranks what that wrote.
	historyEpoch = 1000
)

// chronicle is a bucket with one partition of very many objects, of which only those that are read exist.
type chronicle struct {
	bucket  *s3test.Server
	topic   *topic
	id      kafka.PartitionID
	objects int
	end     kafka.Offset
	// middle is where the cold read goes, and sought where the seek by time does.
	middle, sought manifest.Entry
	// restores counts the clusters that have taken the bucket over.
	restores int
	next     layout.Serial
}

// newChronicle has a node write the ownership marker and the catalog, and then writes the partition's archive itself.
func (l *lab) newChronicle(ctx context.Context, objects int) (*chronicle, error) {
	node, bucket, err := l.startTieredNode()
	if err != nil {
		return nil, err
	}
	h := &chronicle{bucket: bucket, objects: objects, next: layout.Serial{Generation: 1, Epoch: historyEpoch}}
	if h.topic, err = createTopic(ctx, node.Broker(), newLoad(1), map[string]*string{"retention.ms": new("-1")}); err != nil {
		return nil, err
	}
	// A topic is in the catalog before any of it is archived.
	if err := h.topic.produce(ctx); err != nil {
		return nil, err
	}
	if err := h.topic.archive(ctx); err != nil {
		return nil, err
	}
	if err := h.topic.administer(func(admin *kadm.Client) error {
		topics, err := admin.ListTopics(ctx, h.topic.name)
		h.id.Topic = kafka.TopicID(topics[h.topic.name].ID)
		return errors.Join(err, topics.Error())
	}); err != nil {
		return nil, err
	}
	if err := node.Stop(); err != nil {
		return nil, err
	}
	return h, h.write(ctx)
}

// write leaves the pages and the root that one commit for each object would.
func (h *chronicle) write(ctx context.Context) error {
	edit := manifest.Edit{Root: &manifest.Root{}, Fanout: manifestFanout, Save: func(data []byte) (layout.Serial, error) {
		serial := h.issue()
		return serial, h.put(ctx, layout.Manifests.Name(h.id, serial), bytes.NewReader(data), int64(len(data)))
	}}
	began := time.Now().Add(-time.Duration(h.objects) * objectInterval)
	probes := map[int]*manifest.Entry{h.objects / 2: &h.middle, h.objects / 3: &h.sought, h.objects - 1: {}}
	var root []byte
	for i := range h.objects {
		var err error
		e := h.entry(edit.Root.End, began.Add(time.Duration(i)*objectInterval).UnixMilli())
		if probe := probes[i]; probe != nil {
			if e, err = h.store(ctx, e); err != nil {
				return err
			}
			*probe = e
		}
		e.Date, e.LastEpoch = e.MaxTimestamp, historyEpoch
		e.Backlog = segment.Backlog{DirtyBytes: e.Size, DirtySince: e.Date, DirtyLatest: e.Date}
		if edit.Append(e); i%manifestFanout == 0 || i == h.objects-1 {
			if root, err = edit.Finish(); err != nil {
				return err
			}
		}
	}
	h.end = edit.Root.End
	serial, err := edit.Save(root)
	if err != nil {
		return err
	}
	record := manifest.EncodeRecord(serial)
	return h.put(ctx, layout.Commits.Name(h.id, serial), bytes.NewReader(record), int64(len(record)))
}

func (h *chronicle) issue() layout.Serial {
	serial := h.next
	h.next = serial.Next()
	return serial
}

// entry stands for a full segment whose first record has that offset and time.
func (h *chronicle) entry(start kafka.Offset, firstTime int64) manifest.Entry {
	const records, footerBytes = fullBatches * batchRecords, 4096
	size := fullBatches * h.topic.load.batches[0].Size()
	return manifest.Entry{
		Serial: h.issue(), Footer: object.Span{Pos: size, Len: footerBytes},
		Extent: segment.Extent{Start: start, End: start + records, Size: size, MaxTimestamp: firstTime + records - 1},
	}
}

// store uploads the first batches of an entry as an object, and returns the entry for that.
func (h *chronicle) store(ctx context.Context, e manifest.Entry) (manifest.Entry, error) {
	var data []byte
	for i := range kafka.Offset(storedBatches) {
		data = append(data, h.batchAt(e, e.Start+i*batchRecords)...)
	}
	built, err := object.Build(segment.Sealed{
		Range: segment.Range{File: bytes.NewReader(data), Len: int64(len(data))},
		Start: e.Start, End: e.Start + storedBatches*batchRecords, Epochs: segment.Epochs{{Epoch: historyEpoch}},
	}, chunkBytes)
	if err != nil {
		return e, err
	}
	e.Extent, e.Footer = built.Extent, built.FooterSpan
	return e, h.put(ctx, layout.Segments.Name(h.id, e.Serial), built, built.Size())
}

// timeOf is the time of the record at an offset of an object.
func timeOf(e manifest.Entry, offset kafka.Offset) int64 {
	return e.MaxTimestamp - int64(e.End-1-offset)
}

// batchAt is the batch that starts at an offset of an object.
func (h *chronicle) batchAt(e manifest.Entry, start kafka.Offset) batch.Batch {
	records := make([]batch.Record, batchRecords)
	for i := range records {
		offset := start + kafka.Offset(i)
		records[i] = batch.Record{Timestamp: timeOf(e, offset), Value: h.topic.load.value(int64(offset))}
	}
	b := batch.Build(records...)
	b.Place(start, historyEpoch)
	return b
}

func (h *chronicle) put(ctx context.Context, name string, data io.ReaderAt, size int64) error {
	body, err := io.ReadAll(io.NewSectionReader(data, 0, size))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPut, h.bucket.Endpoint()+"/"+s3test.Bucket+"/"+name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Amz-Checksum-Crc32c", base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, batch.Checksum(body))))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("writing %s: %s", name, response.Status)
	}
	return nil
}
