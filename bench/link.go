package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"varve/test/harness"
)

// inFlight is the Java producer's default.
const inFlight = 5

// link is a connection of size-prefixed frames that allocates nothing for each.
type link struct {
	net.Conn
	in     *bufio.Reader
	buffer []byte
}

func newLink(conn net.Conn) *link { return &link{Conn: conn, in: bufio.NewReader(conn)} }

func dial(address string) (*link, error) {
	conn, err := net.DialTimeout("tcp", address, harness.Patience)
	return newLink(conn), err
}

func (l *link) send(ctx context.Context, frame []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := l.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	_, err := l.Write(frame)
	return err
}

// read returns the next size bytes, which are valid until the next call.
func (l *link) read(size int) ([]byte, error) {
	l.buffer = slices.Grow(l.buffer[:0], size)[:size]
	_, err := io.ReadFull(l.in, l.buffer)
	return l.buffer, err
}

// readFrame returns a frame without its size, valid until the next call.
func (l *link) readFrame() ([]byte, error) {
	size, err := l.read(4)
	if err != nil {
		return nil, err
	}
	return l.read(int(binary.BigEndian.Uint32(size)))
}

// pipeline sends count of frames, in turn and window at a time, and gives each reply to check.
func (l *link) pipeline(ctx context.Context, frames [][]byte, count, window int, check func(i int, reply []byte) error) error {
	for sent, answered := 0, 0; answered < count; answered++ {
		for ; sent < min(count, answered+window); sent++ {
			if err := l.send(ctx, frames[sent%len(frames)]); err != nil {
				return err
			}
		}
		reply, err := l.readFrame()
		if err == nil {
			err = check(answered, reply)
		}
		if err != nil {
			return fmt.Errorf("request %d: %w", answered, err)
		}
	}
	return nil
}
