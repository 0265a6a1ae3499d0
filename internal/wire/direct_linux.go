package wire

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A directSocket is a socket that no goroutine need wait on, to write or to read.
type directSocket struct {
	raw     syscall.RawConn
	pending []byte
	send    func(fd uintptr) // made once, so that a write allocates nothing

	// Guarded by silent.
	id      int32
	read    func()
	stopped bool
}

// newDirectSocket returns nil for a connection that is not plain TCP.
func newDirectSocket(conn net.Conn) *directSocket {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	s := &directSocket{raw: raw}
	s.send = func(fd uintptr) {
		// The call cannot block, so it need not tell Go's scheduler; and sendto
		// skips the file layer that write goes through.
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(s.pending))),
			uintptr(len(s.pending)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0)
		if errno == 0 {
			s.pending = s.pending[n:]
		}
	}
	return s
}

// try returns what the socket did not take. It leaves errors for a blocking
// write of that rest to find.
func (s *directSocket) try(p []byte) (rest []byte) {
	s.pending = p
	_ = s.raw.Control(s.send)
	rest, s.pending = s.pending, nil
	return rest
}
