// Package quota counts what each channel and token is using, and refuses more
// past a limit.
package quota

import (
	"fmt"
	"sync"
)

// Limits cap an amount for the whole relay, for one channel and for one token.
type Limits struct{ Relay, Channel, Token int64 }

// A User is who an amount is charged to. An empty field has no limit of its own.
type User struct{ Channel, Token string }

// An Exceeded error names the limit that a charge would have passed.
type Exceeded struct {
	// Holder is "relay", "channel" or "token".
	Holder string
	// Limit is the limit in words.
	Limit string
}

func (e *Exceeded) Error() string {
	return fmt.Sprintf("this %s has reached its limit of %s", e.Holder, e.Limit)
}

// A Meter tracks one kind of amount. It is safe for concurrent use.
type Meter struct {
	limits   Limits
	describe func(limit int64) string

	mu               sync.Mutex
	total            int64
	channels, tokens map[string]int64
}

// NewMeter returns a meter whose errors put a limit into words with describe.
func NewMeter(limits Limits, describe func(limit int64) string) *Meter {
	return &Meter{limits: limits, describe: describe, channels: map[string]int64{}, tokens: map[string]int64{}}
}

// Take charges n to u, or charges nothing and returns an [*Exceeded].
func (m *Meter) Take(u User, n int64) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case u.Channel != "" && m.channels[u.Channel]+n > m.limits.Channel:
		return &Exceeded{"channel", m.describe(m.limits.Channel)}
	case u.Token != "" && m.tokens[u.Token]+n > m.limits.Token:
		return &Exceeded{"token", m.describe(m.limits.Token)}
	case m.total+n > m.limits.Relay:
		return &Exceeded{"relay", m.describe(m.limits.Relay)}
	}
	m.add(u, n)
	return nil
}

// Give returns what Take charged.
func (m *Meter) Give(u User, n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(u, -n)
}

func (m *Meter) add(u User, n int64) {
	m.total += n
	adjust(m.channels, u.Channel, n)
	adjust(m.tokens, u.Token, n)
}

func adjust(used map[string]int64, key string, n int64) {
	if used[key] += n; used[key] == 0 {
		delete(used, key)
	}
}
