package wire

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// cork holds back partly filled packets while it is on. It only saves work, so a failure is of no account.
func cork(conn net.Conn, on bool) {
	tcp, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	value := 0
	if on {
		value = 1
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_CORK, value) })
	}
}
