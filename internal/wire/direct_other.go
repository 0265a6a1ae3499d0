//go:build !linux

package wire

import "net"

// Off Linux, each viewer has goroutines of its own to write and to read.
type directSocket struct{}

func newDirectSocket(net.Conn) *directSocket { return nil }

func (*directSocket) try(p []byte) []byte { return p }

func (*directSocket) whenReadable(read func()) { go read() }

func (*directSocket) stopWaiting() {}
