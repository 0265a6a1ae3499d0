package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// The reasons for which a request is not admitted.
var (
	ErrNoToken   = errors.New("this relay needs a token; make one with `relay token`")
	ErrBadToken  = errors.New("the token was not signed by this relay's secret; make one with `relay token`")
	ErrExpired   = errors.New("the token has expired; make a new one with `relay token`")
	ErrRevoked   = errors.New("the token was revoked; make a new one with `relay token`")
	ErrForbidden = errors.New("forbidden")
	// ErrUnsure means that the list of revoked tokens could not be read yet.
	ErrUnsure = errors.New("the relay cannot check tokens until it has reached NATS")
)

// ErrNotOurs is returned for an attempt to revoke what is neither a token of
// this relay nor a token's ID.
var ErrNotOurs = errors.New("that is not a token of this relay, nor the id of one")

var errOutOfReach = fmt.Errorf("%w: that token reaches channels that yours does not", ErrForbidden)

const (
	audience   = "scenerelay"
	maxIDBytes = 128
)

type claims struct {
	jwt.RegisteredClaims
	Channels Pattern `json:"channel"`
	Scopes   []Scope `json:"scopes"`
}

var parser = jwt.NewParser(jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}), jwt.WithExpirationRequired(),
	jwt.WithAudience(audience), jwt.WithStrictDecoding())

// Sign returns a token for g, and gives g a fresh ID.
func (s Secrets) Sign(g *Grant) (string, error) {
	if err := g.Channels.Check(); err != nil {
		return "", err
	}
	g.ID = rand.Text()
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims{
		ID: g.ID, Subject: g.Name, Audience: []string{audience},
		// A token counts in whole seconds; round up, so that it is never born expired.
		ExpiresAt: jwt.NewNumericDate(g.Expires.Add(time.Second - 1)),
		Channels:  g.Channels, Scopes: g.Scopes,
	}).SignedString([]byte(*s[0]))
}

// Verify returns what token grants. It does not know about revocations.
func (s Secrets) Verify(token string) (*Grant, error) {
	for _, key := range s {
		var c claims
		_, err := parser.ParseWithClaims(token, &c, func(*jwt.Token) (any, error) { return []byte(*key), nil })
		switch {
		case errors.Is(err, jwt.ErrTokenSignatureInvalid):
		case errors.Is(err, jwt.ErrTokenExpired):
			return nil, ErrExpired
		case err != nil || c.ID == "":
			return nil, fmt.Errorf("%w (it is malformed)", ErrBadToken)
		default:
			return &Grant{ID: c.ID, Name: c.Subject, Channels: c.Channels, Scopes: c.Scopes, Expires: c.ExpiresAt.Time, secret: key}, nil
		}
	}
	return nil, ErrBadToken
}
