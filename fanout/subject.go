package fanout

import (
	"encoding/hex"
	"fmt"
	"strings"
)

const (
	logPrefix    = "scenetest.log."
	livePrefix   = "scenetest.events."
	noticePrefix = "scenetest.notices."

	// emptyToken stands for "", which is the run of a fact about a whole channel.
	emptyToken = "="
)

// escape makes any name one token that is valid in a subject and in a KV key:
// a byte other than a letter, a digit, '-' or '_' becomes '=' and two hex digits.
func escape(name string) string {
	if name == "" {
		return emptyToken
	}
	token := make([]byte, 0, len(name)+8)
	for _, c := range []byte(name) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' {
			token = append(token, c)
		} else {
			token = fmt.Appendf(token, "=%02X", c)
		}
	}
	return string(token)
}

// unescape reverses escape. It keeps a stray '=' as it is.
func unescape(token string) string {
	if token == emptyToken {
		return ""
	}
	if !strings.Contains(token, "=") {
		return token
	}
	name := make([]byte, 0, len(token))
	for i := 0; i < len(token); i++ {
		c := token[i]
		if c == '=' && i+2 < len(token) {
			if decoded, err := hex.DecodeString(token[i+1 : i+3]); err == nil {
				c, i = decoded[0], i+2
			}
		}
		name = append(name, c)
	}
	return string(name)
}

func runSubject(channel, run string) string { return logPrefix + escape(channel) + "." + escape(run) }

func channelSubjects(channel string) string { return logPrefix + escape(channel) + ".*" }

// splitSubject returns the channel and run of a log subject.
func splitSubject(subject string) (channel, run string) {
	channel, run, _ = strings.Cut(strings.TrimPrefix(subject, logPrefix), ".")
	return unescape(channel), unescape(run)
}
