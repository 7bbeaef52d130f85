package s3test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/johannesboyne/gofakes3"

	"varve/objectstore"
)

// leanBucket answers only the requests that a node makes, and copies each byte once on its way in and once on its way
// out. gofakes3 takes three MD5 sums and several copies of an upload, which is many times the CPU of the node that a
// benchmark is there to measure.
type leanBucket struct {
	mu      sync.Mutex
	objects map[string]parts
	uploads map[string]map[int][]byte
}

// parts is an object's bytes, in the pieces in which they arrived.
type parts [][]byte

func (p parts) size() (size int64) {
	for _, part := range p {
		size += int64(len(part))
	}
	return size
}

// refusal is an error reply.
type refusal struct {
	XMLName xml.Name `xml:"Error"`
	Code    gofakes3.ErrorCode
}

func (b *leanBucket) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, query := strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/"), r.URL.Query()
	var reply any
	switch kind := kindOf(r); kind {
	case Get:
		reply = b.get(w, name, r.Header.Get("Range"))
	case List:
		listing := gofakes3.ListBucketResultV2{}
		for _, object := range b.list() {
			if strings.HasPrefix(object.Name, query.Get("prefix")) && object.Name > query.Get("start-after") {
				listing.Contents = append(listing.Contents, &gofakes3.Content{Key: object.Name, Size: object.Size})
			}
		}
		reply = listing
	default:
		reply = b.write(kind, name, r)
	}
	if refused, ok := reply.(refusal); ok {
		w.WriteHeader(refused.Code.Status())
	}
	if reply != nil {
		_ = xml.NewEncoder(w).Encode(reply) // A client that has left needs no answer.
	}
}

func (b *leanBucket) list() (objects []objectstore.Object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(b.objects)) {
		objects = append(objects, objectstore.Object{Name: name, Size: b.objects[name].size()})
	}
	return objects
}

func (b *leanBucket) get(w http.ResponseWriter, name, wanted string) any {
	b.mu.Lock()
	object, found := b.objects[name]
	b.mu.Unlock()
	if !found {
		return refusal{Code: gofakes3.ErrNoSuchKey}
	}
	size, status := object.size(), http.StatusOK
	first, last := int64(0), size-1
	if wanted != "" {
		_, _ = fmt.Sscanf(wanted, "bytes=%d-%d", &first, &last) // The last may be left out.
		if last = min(last, size-1); first > last {
			return refusal{Code: gofakes3.ErrInvalidRange}
		}
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", first, last, size))
		status = http.StatusPartialContent
	}
	w.Header().Set("Content-Length", strconv.FormatInt(last+1-first, 10))
	w.WriteHeader(status)
	for _, part := range object {
		length := int64(len(part))
		if first < length && last >= 0 {
			_, _ = w.Write(part[max(first, 0):min(last+1, length)]) // A failure ends the handler.
		}
		first, last = first-length, last-length
	}
	return nil
}

func (b *leanBucket) write(kind Kind, name string, r *http.Request) any {
	body := make([]byte, max(r.ContentLength, 0))
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	for piece := range slices.Chunk(body, pieceBytes) {
		if _, err := io.ReadFull(io.TeeReader(r.Body, sum), piece); err != nil {
			return refusal{Code: gofakes3.ErrIncompleteBody}
		}
	}
	if (kind == Put || kind == Part) && r.Header.Get("X-Amz-Checksum-Crc32c") != base64.StdEncoding.EncodeToString(sum.Sum(nil)) {
		return refusal{Code: gofakes3.ErrBadDigest}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	query := r.URL.Query()
	id := query.Get("uploadId")
	upload, begun := b.uploads[id]
	switch _, taken := b.objects[name]; {
	case id != "" && !begun:
		return refusal{Code: gofakes3.ErrNoSuchUpload}
	case kind == Put && taken && r.Header.Get("If-None-Match") == "*":
		return refusal{Code: gofakes3.ErrPreconditionFailed}
	case kind == Put:
		b.objects[name] = parts{body}
	case kind == Part:
		number, _ := strconv.Atoi(query.Get("partNumber"))
		upload[number] = body
	case query.Has("uploads"):
		id = rand.Text()
		b.uploads[id] = map[int][]byte{}
		return gofakes3.InitiateMultipartUploadResult{UploadID: gofakes3.UploadID(id)}
	case kind == Multipart:
		b.objects[name] = nil
		for _, number := range slices.Sorted(maps.Keys(upload)) {
			b.objects[name] = append(b.objects[name], upload[number])
		}
		delete(b.uploads, id)
		return gofakes3.CompleteMultipartUploadResult{}
	case begun:
		delete(b.uploads, id)
	default:
		var request gofakes3.DeleteRequest
		if xml.Unmarshal(body, &request) != nil {
			return refusal{Code: gofakes3.ErrMalformedXML}
		}
		for _, object := range request.Objects {
			delete(b.objects, object.Key)
		}
		return gofakes3.MultiDeleteResult{}
	}
	return nil
}
