// Package protocol holds scenetest's events and commands, their codec, and the
// frames and bodies that carry them. It does no I/O.
//
// There are two levels of checking. A relay needs only [IsEventShaped], so that
// it passes on types newer than itself. Whoever acts on an event's contents
// uses [DecodeEvent]. Both read JSON as JavaScript does: names are
// case-sensitive, and the last of two equal names wins.
package protocol

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Version is the version of the scenetest protocol. New event types and fields
// do not change it.
const Version = 1

// Limits on what a producer may send.
const (
	// MaxEventBytes leaves room for headers in NATS's default 1 MiB message.
	MaxEventBytes = 512 << 10
	// MaxBodyBytes bounds one request body, after decompression, or one frame.
	MaxBodyBytes = 16 << 20
	// MaxDepth keeps an event, once wrapped in a frame, within what viewers'
	// JSON parsers accept.
	MaxDepth = 1000
	// MaxChannelBytes and MaxRunIDBytes keep a subject, once escaped, within
	// NATS's default 4 KiB control line.
	MaxChannelBytes = 200
	MaxRunIDBytes   = 512
)

// DefaultChannel is the channel of the routes at a relay's root.
const DefaultChannel = "default"

// CheckChannel returns why name cannot name a channel, or nil if it can.
func CheckChannel(name string) error {
	switch {
	case name == "":
		return errors.New("the channel name is empty")
	case len(name) > MaxChannelBytes:
		return fmt.Errorf("the channel name has %d bytes; the limit is %d", len(name), MaxChannelBytes)
	case !utf8.ValidString(name):
		return errors.New("the channel name is not UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("the channel name has a control character")
	}
	return nil
}
