package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"varve/test/harness"
	"varve/wire/batch"
)

// The floor is the least that any broker must do, in a process of its own. A frame of [rangeBytes] asks it to send a
// range of its file; it checksums any other frame, appends it to the file and answers with the checksum. It parses
// nothing, keeps no index and never flushes.
const (
	// floorVariable names the floor's file, and makes this program be the floor.
	floorVariable = "BENCH_FLOOR_FILE"
	// floorListener is the first descriptor that a child inherits after the standard three.
	floorListener = 3
	rangeBytes    = 16
)

// serveFloor gives each connection, one at a time, an empty file that lasts as long as it does.
func serveFloor(path string) error {
	listener, err := net.FileListener(os.NewFile(floorListener, "listener"))
	if err != nil {
		return err
	}
	for {
		socket, err := listener.Accept()
		if err != nil {
			return err
		}
		conn := newLink(socket)
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		if err := errors.Join(floorLoop(conn, file), file.Close(), os.Remove(path), conn.Close()); err != nil {
			return err
		}
	}
}

func floorLoop(conn *link, file *os.File) error {
	reply := binary.BigEndian.AppendUint32(make([]byte, 0, 8), 4)
	for {
		frame, err := conn.readFrame()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case len(frame) == rangeBytes:
			if _, err = file.Seek(int64(binary.BigEndian.Uint64(frame)), io.SeekStart); err == nil {
				_, err = io.CopyN(conn.Conn, file, int64(binary.BigEndian.Uint64(frame[8:]))) // sendfile
			}
		default:
			sum := batch.Checksum(frame)
			if _, err = file.Write(frame); err == nil {
				_, err = conn.Write(binary.BigEndian.AppendUint32(reply, sum))
			}
		}
		if err != nil {
			return err
		}
	}
}

// startFloor returns the floor as a party.
func (l *lab) startFloor() (party, error) {
	dir, err := l.newFolder()
	if err != nil {
		return party{}, err
	}
	self, err := os.Executable()
	if err != nil {
		return party{}, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return party{}, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return party{}, err
	}
	defer socket.Close()
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), floorVariable+"="+filepath.Join(dir, "log"))
	cmd.ExtraFiles, cmd.Stderr = []*os.File{socket}, os.Stderr
	process, err := harness.Spawn(cmd)
	if err != nil {
		return party{}, err
	}
	l.later(process.Kill)
	return party{[]int{process.PID()}, dir, func(_ context.Context, load *load) (round, error) {
		conn, err := dial(listener.Addr().String())
		return floorRound{conn, load}, err
	}}, nil
}

type floorRound struct {
	conn *link
	load *load
}

func (f floorRound) produce(ctx context.Context) error {
	var frames [][]byte
	var sums []uint32
	for _, b := range f.load.batches {
		frames = append(frames, append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...))
		sums = append(sums, batch.Checksum(b))
	}
	return f.conn.pipeline(ctx, frames, f.load.count, inFlight, func(i int, reply []byte) error {
		if binary.BigEndian.Uint32(reply) != sums[i%distinctBatches] {
			return errors.New("the floor found another checksum")
		}
		return nil
	})
}

func (f floorRound) consume(ctx context.Context) error {
	for i := range f.load.count {
		want := f.load.batches[i%distinctBatches]
		request := binary.BigEndian.AppendUint32(nil, rangeBytes)
		request = binary.BigEndian.AppendUint64(request, uint64(i)*uint64(len(want)))
		if err := f.conn.send(ctx, binary.BigEndian.AppendUint64(request, uint64(len(want)))); err != nil {
			return err
		}
		got, err := f.conn.read(len(want))
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			return fmt.Errorf("the floor's batch %d is not what was sent", i)
		}
	}
	return nil
}

// delete waits for the floor to hang up, which it does once the file is gone.
func (f floorRound) delete(context.Context) error {
	defer f.conn.Close()
	if err := f.conn.Conn.(*net.TCPConn).CloseWrite(); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, f.conn.Conn)
	return err
}
