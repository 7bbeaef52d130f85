package s3test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// pieceBytes is how much of a download goes out at once: few system calls, yet a smooth rate.
const pieceBytes = 256 << 10

// line is one request's share of the network. Its methods end the handler, and so the connection, by panicking with
// [http.ErrAbortHandler].
type line struct {
	server *Server
	ctx    context.Context
	rate   int64
	// due is when the bytes so far will have crossed. Pacing against it keeps late timers from adding up.
	due time.Time
}

// pause waits for d and then for the end of any outage.
func (l *line) pause(d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-l.ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
	for {
		l.server.mu.Lock()
		outage, changed := l.server.outage, l.server.outageChanged
		l.server.mu.Unlock()
		switch outage {
		case Up:
			return
		case Refuse:
			panic(http.ErrAbortHandler)
		}
		select {
		case <-changed:
		case <-l.ctx.Done():
			panic(http.ErrAbortHandler)
		}
	}
}

// carry waits as long as size more bytes take.
func (l *line) carry(size int) {
	if l.rate > 0 {
		if l.due.IsZero() {
			l.due = time.Now()
		}
		l.due = l.due.Add(time.Duration(size) * time.Second / time.Duration(l.rate))
	}
	l.pause(time.Until(l.due))
}

type upload struct {
	io.ReadCloser
	line *line
}

func (u upload) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	u.line.carry(n)
	u.line.server.locked(func() { u.line.server.counts.BytesUploaded += int64(n) })
	return n, err
}

// objectRead returns the name of the object that r reads, or "" for any other request.
func objectRead(r *http.Request) string {
	name, inBucket := strings.CutPrefix(r.URL.Path, "/"+Bucket+"/")
	if r.Method != http.MethodGet || !inBucket {
		return ""
	}
	return name
}

type download struct {
	http.ResponseWriter
	line            *line
	name            string
	failed, started bool
}

func (d *download) WriteHeader(status int) {
	d.failed = status >= http.StatusMultipleChoices
	d.ResponseWriter.WriteHeader(status)
}

// Write counts each piece before it sends it, so that the counters never lag behind what a client has seen.
func (d *download) Write(p []byte) (int, error) {
	if d.failed {
		return d.ResponseWriter.Write(p)
	}
	server := d.line.server
	if !d.started {
		d.started = true
		server.locked(func() { server.downloads[d.servedRange()]++ })
	}
	for piece := range slices.Chunk(p, pieceBytes) {
		d.line.carry(len(piece))
		server.locked(func() { server.counts.BytesDownloaded += int64(len(piece)) })
		if _, err := d.ResponseWriter.Write(piece); err != nil {
			panic(http.ErrAbortHandler)
		}
	}
	return len(p), nil
}

func (d *download) servedRange() Range {
	served := Range{Name: d.name}
	served.Length, _ = strconv.ParseInt(d.Header().Get("Content-Length"), 10, 64)
	_, _ = fmt.Sscanf(d.Header().Get("Content-Range"), "bytes %d-", &served.Pos) // A whole object has no such header.
	return served
}
