package wire

import (
	"net"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A directWriter writes to a socket without ever waiting.
type directWriter struct {
	raw     syscall.RawConn
	pending []byte
	send    func(fd uintptr) // made once, so that a write allocates nothing
}

// newDirectWriter returns nil for a connection that is not plain TCP.
func newDirectWriter(conn net.Conn) *directWriter {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	w := &directWriter{raw: raw}
	w.send = func(fd uintptr) {
		// The call cannot block, so it need not tell Go's scheduler; and sendto
		// skips the file layer that write goes through.
		n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(unsafe.SliceData(w.pending))),
			uintptr(len(w.pending)), unix.MSG_NOSIGNAL|unix.MSG_DONTWAIT, 0, 0)
		if errno == 0 {
			w.pending = w.pending[n:]
		}
	}
	return w
}

// try returns what the socket did not take. It leaves errors for a blocking
// write of that rest to find.
func (w *directWriter) try(p []byte) (rest []byte) {
	w.pending = p
	_ = w.raw.Control(w.send)
	rest, w.pending = w.pending, nil
	return rest
}
