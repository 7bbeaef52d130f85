package wire

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// sendfile differs from [net.TCPConn.ReadFrom] in taking a position, so that many readers can share one descriptor.
func sendfile(socket, file syscall.Conn, pos, length int64) (sent int64, err error) {
	out, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	in, err := file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var waitErr, sendErr error
	err = in.Control(func(from uintptr) {
		waitErr = out.Write(func(to uintptr) (done bool) {
			for sent < length && sendErr == nil {
				n, err := unix.Sendfile(int(to), int(from), new(pos+sent), int(length-sent))
				sent += int64(max(n, 0))
				switch {
				case errors.Is(err, unix.EAGAIN):
					return false
				case errors.Is(err, unix.EINTR):
				case err != nil:
					sendErr = os.NewSyscallError("sendfile", err)
				case n == 0:
					sendErr = errors.New("the file was cut while its records were being sent")
				}
			}
			return true
		})
	})
	return sent, errors.Join(err, waitErr, sendErr)
}
