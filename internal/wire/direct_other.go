//go:build !linux

package wire

import "net"

// Off Linux, each viewer is written to by a goroutine of its own.
type directWriter struct{}

func newDirectWriter(net.Conn) *directWriter { return nil }

func (*directWriter) try(p []byte) []byte { return p }
