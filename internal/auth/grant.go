// Package auth decides who may do what: secrets, the tokens that they sign,
// revocations, and the rule for a server that has no secret.
package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/protocol"
)

// A Scope is something that a token lets its holder do.
type Scope string

// The scopes. Box includes Publish, and Admin includes all.
const (
	View    Scope = "view"
	Publish Scope = "publish"
	Command Scope = "command"
	Box     Scope = "box"
	Admin   Scope = "admin"
)

// ParseScopes reads a list of scopes separated by commas.
func ParseScopes(list string) (scopes []Scope, _ error) {
	for name := range strings.SplitSeq(list, ",") {
		scope := Scope(strings.TrimSpace(name))
		if !slices.Contains([]Scope{View, Publish, Command, Box, Admin}, scope) {
			return nil, fmt.Errorf("unknown scope %q: choose from view, publish, command, box and admin", scope)
		}
		scopes = append(scopes, scope)
	}
	return scopes, nil
}

// A Pattern is one channel, or a prefix followed by '*'. A final `\*` is a
// literal star, for a channel whose name ends in one.
type Pattern string

func (p Pattern) split() (text string, prefix bool) {
	if text, literal := strings.CutSuffix(string(p), `\*`); literal {
		return text + "*", false
	}
	return strings.CutSuffix(string(p), "*")
}

// Check returns why p matches no valid channel.
func (p Pattern) Check() error {
	if text, _ := p.split(); p != "*" {
		return protocol.CheckChannel(text)
	}
	return nil
}

// Matches reports whether channel is one of p's.
func (p Pattern) Matches(channel string) bool {
	text, prefix := p.split()
	return channel == text || prefix && strings.HasPrefix(channel, text)
}

// Covers reports whether all of other's channels are p's too.
func (p Pattern) Covers(other Pattern) bool {
	text, otherPrefix := other.split()
	_, prefix := p.split()
	return p.Matches(text) && (prefix || !otherPrefix)
}

// A Grant is what a token allows.
type Grant struct {
	// ID names the token for revocation, and Name its holder for people.
	ID, Name string
	Channels Pattern
	Scopes   []Scope
	// Expires is zero only for Local.
	Expires time.Time

	secret *secret // the one that signed it
}

// Local is the grant of a request from this machine to a relay with no secret.
var Local = &Grant{Name: "local", Channels: "*", Scopes: []Scope{Admin}}

// Has reports whether g includes scope, on its own channels.
func (g *Grant) Has(scope Scope) bool {
	return slices.ContainsFunc(g.Scopes, func(s Scope) bool { return s == scope || s == Admin || s == Box && scope == Publish })
}

// Require returns an error wrapping [ErrForbidden] unless g includes scope on
// channel. An empty channel asks only for the scope.
func (g *Grant) Require(scope Scope, channel string) error {
	switch {
	case !g.Has(scope):
		return fmt.Errorf("%w: the token lacks the scope %q", ErrForbidden, scope)
	case channel != "" && !g.Channels.Matches(channel):
		return fmt.Errorf("%w: the token is for the channels %q, not %q", ErrForbidden, g.Channels, channel)
	}
	return nil
}

// An Access is what an admitted request was admitted with.
type Access struct {
	*Grant
	// Channel is the channel in the request's path, or "" if its route has none.
	Channel string
}

type accessKey struct{}

// With returns a context that carries a.
func With(ctx context.Context, a Access) context.Context {
	return context.WithValue(ctx, accessKey{}, a)
}

// From returns the access that ctx carries. Its Grant is nil on a public route.
func From(ctx context.Context) Access {
	a, _ := ctx.Value(accessKey{}).(Access)
	return a
}
