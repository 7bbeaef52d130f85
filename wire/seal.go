package wire

import "fmt"

// flushSealed copies the buffer and its ranges through one chunk, so that every record but the last is full.
func (w *Writer) flushSealed(g *gatherer) {
	chunks := &g.listener.large
	if g.listener.writers.Add(1) > maxLargeChunks {
		chunks = &g.listener.small
	}
	defer g.listener.writers.Add(-1)
	c := chunks.Get().(*chunk)
	defer chunks.Put(c)

	// room makes up to most bytes more of the chunk, which the caller fills.
	room := func(most int64) []byte {
		if len(c.plain) == cap(c.plain) {
			w.seal(g, c)
		}
		at := len(c.plain)
		c.plain = c.plain[:min(int64(at)+most, int64(cap(c.plain)))]
		return c.plain[at:]
	}
	sent := 0
	copyTo := func(end int) {
		for sent < end && w.err == nil {
			sent += copy(room(int64(end-sent)), w.buffer[sent:])
		}
	}
	for _, s := range w.splices {
		copyTo(s.at)
		for done := int64(0); done < s.Len && w.err == nil; {
			part := room(s.Len - done)
			if n, err := s.File.ReadAt(part, s.Pos+done); n < len(part) {
				w.err = fmt.Errorf("read records for a reply: %w", err)
			}
			done += int64(len(part))
		}
		s.Release()
	}
	copyTo(len(w.buffer))
	w.seal(g, c)
}

// seal encrypts, sends and empties the chunk. TLS never sees a deadline pass, after which it would be of no more use.
func (w *Writer) seal(g *gatherer, c *chunk) {
	g.mu.Lock()
	g.into = c
	g.mu.Unlock()
	if w.err == nil {
		_, w.err = w.conn.Write(c.plain)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	w.write(g.Conn, c.sealed)
	g.into, c.plain, c.sealed = nil, c.plain[:0], c.sealed[:0]
}
