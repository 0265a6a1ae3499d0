package wire

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Most viewers never say anything, and a goroutine that waits to read from each
// would be over half of its memory. One epoll instance waits for them all. It
// exists only while there are any.
var silent struct {
	sync.Mutex
	file    *os.File
	fd      int
	lastID  int32
	waiting map[int32]*directSocket
}

// whenReadable calls read, in a goroutine of its own, once the socket has data,
// has been closed by the client, or has been given to stopWaiting.
func (s *directSocket) whenReadable(read func()) {
	silent.Lock()
	defer silent.Unlock()
	if s.stopped || silent.file == nil && startWaiting() != nil {
		go read()
		return
	}
	for silent.lastID++; silent.waiting[silent.lastID] != nil; {
		silent.lastID++
	}
	s.id, s.read, silent.waiting[silent.lastID] = silent.lastID, read, s
	if s.epoll(unix.EPOLL_CTL_ADD) != nil {
		s.wake()
	}
}

// stopWaiting starts the socket's reader now, and from now on at once.
func (s *directSocket) stopWaiting() {
	silent.Lock()
	defer silent.Unlock()
	if s.stopped = true; s.read != nil {
		s.wake()
	}
}

func (s *directSocket) epoll(op int) (err error) {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLRDHUP, Fd: s.id}
	if closed := s.raw.Control(func(fd uintptr) { err = unix.EpollCtl(silent.fd, op, int(fd), &event) }); closed != nil {
		return closed
	}
	return err
}

// wake is called with silent locked.
func (s *directSocket) wake() {
	_ = s.epoll(unix.EPOLL_CTL_DEL) // a closed socket has left by itself
	go s.read()
	s.read = nil
	if delete(silent.waiting, s.id); len(silent.waiting) == 0 {
		_ = silent.file.Close()
		silent.file = nil
	}
}

func startWaiting() error {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	_ = unix.SetNonblock(fd, true) // so that Go's own poller waits on it, and no thread does
	file := os.NewFile(uintptr(fd), "epoll")
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	silent.file, silent.fd, silent.waiting = file, fd, map[int32]*directSocket{}
	go func() {
		events := make([]unix.EpollEvent, 128)
		for n := 0; raw.Read(func(fd uintptr) bool {
			n, _ = unix.EpollWait(int(fd), events, 0)
			return n != 0
		}) == nil; {
			silent.Lock()
			for _, event := range events[:max(n, 0)] {
				if s := silent.waiting[event.Fd]; s != nil {
					s.wake()
				}
			}
			silent.Unlock()
		}
	}()
	return nil
}
