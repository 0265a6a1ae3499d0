package auth

import (
	"context"
	"encoding/json/v2"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
)

const (
	reloadInterval = time.Second
	// loadPatience is how long a request waits for the first read of the revocations.
	loadPatience = 1500 * time.Millisecond
)

// A revocation is the stored value under a revoked token's ID.
type revocation struct {
	Format int `json:"v"`
	// Expires is when the token would have expired, if that is known.
	Expires time.Time `json:"expires,omitzero"`
}

// An Authority checks tokens against a secret file, which it reads again when it
// changes, and against the revocations that all relays share.
type Authority struct {
	path    string
	log     *slog.Logger
	secrets atomic.Pointer[Secrets]
	bucket  fanout.Bucket
	revoked sync.Map // by token ID, its fanout.Entry
	loaded  chan struct{}
}

// NewAuthority reads the secret file. The caller must call [Authority.Run].
func NewAuthority(secretFile string, hub *fanout.Hub, log *slog.Logger) (*Authority, error) {
	secrets, err := ReadSecrets(secretFile)
	if err != nil {
		return nil, err
	}
	a := &Authority{path: secretFile, log: log, bucket: hub.Bucket("revoked"), loaded: make(chan struct{})}
	a.secrets.Store(&secrets)
	return a, nil
}

// Run keeps the secrets and revocations current until ctx ends.
func (a *Authority) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() {
		a.bucket.Watch(ctx, func(e fanout.Entry) {
			if len(e.Value) == 0 {
				a.revoked.Delete(e.Key[0])
			} else {
				a.revoked.Store(e.Key[0], e)
			}
		}, sync.OnceFunc(func() { close(a.loaded) }))
	})
	reload, prune := time.NewTicker(reloadInterval), time.NewTicker(time.Hour)
	defer reload.Stop()
	defer prune.Stop()
	for failing := false; ; {
		select {
		case <-reload.C:
			secrets, err := ReadSecrets(a.path)
			if err == nil {
				a.secrets.Store(&secrets)
			} else if !failing {
				a.log.Error("the secret file is unusable; the last good secrets stay in force", "error", err)
			}
			failing = err != nil
		case <-prune.C:
			a.prune(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// prune forgets the revocations of tokens that are long expired.
func (a *Authority) prune(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, reloadInterval)
	defer cancel()
	for _, value := range a.revoked.Range {
		var r revocation
		e := value.(fanout.Entry)
		if json.Unmarshal(e.Value, &r) == nil && !r.Expires.IsZero() && time.Since(r.Expires) > 24*time.Hour {
			_ = a.bucket.Delete(ctx, e.Key, e.Revision) // another relay, or the next turn, may do it
		}
	}
}

// Ready returns ErrUnsure until the revocations have been read once.
func (a *Authority) Ready() error {
	select {
	case <-a.loaded:
		return nil
	default:
		return ErrUnsure
	}
}

// Verify returns what a token grants now.
func (a *Authority) Verify(token string) (*Grant, error) {
	if token == "" {
		return nil, ErrNoToken
	}
	g, err := a.secrets.Load().Verify(token)
	if err != nil {
		return nil, err
	}
	if a.Ready() != nil {
		select {
		case <-a.loaded:
		case <-time.After(loadPatience):
			return nil, ErrUnsure
		}
	}
	return g, a.Recheck(g)
}

// Recheck returns why a grant that Verify gave no longer holds, or nil. It is cheap.
func (a *Authority) Recheck(g *Grant) error {
	if _, revoked := a.revoked.Load(g.ID); revoked {
		return ErrRevoked
	}
	if !time.Now().Before(g.Expires) {
		return ErrExpired
	}
	if !a.secrets.Load().has(g.secret) {
		return ErrBadToken
	}
	return nil
}

// Revoke ends a token, given whole or by its ID, on every relay. The token must
// be within by's channels; an ID does not show that, so it takes all channels.
func (a *Authority) Revoke(ctx context.Context, by *Grant, token, id string) error {
	target := &Grant{ID: id, Channels: "*"}
	if token != "" {
		var err error
		if target, err = a.secrets.Load().Verify(token); errors.Is(err, ErrExpired) {
			return nil
		} else if err != nil {
			return ErrNotOurs
		}
	}
	switch {
	case target.ID == "" || len(target.ID) > maxIDBytes:
		return ErrNotOurs
	case !by.Channels.Covers(target.Channels):
		return errOutOfReach
	}
	value, err := json.Marshal(revocation{Format: 1, Expires: target.Expires})
	if err != nil {
		return err
	}
	key := fanout.Key{target.ID}
	revision, err := a.bucket.Put(ctx, key, value)
	if err == nil { // this relay need not wait to hear of it
		a.revoked.Store(target.ID, fanout.Entry{Key: key, Value: value, Revision: revision})
	}
	return err
}
