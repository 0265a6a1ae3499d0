package github

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"time"

	"github.com/scenerelay/scenerelay/fanout"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// format is the version of the values in the bucket "github".
	format = 1
	// valueLife is well beyond the days within which GitHub redelivers a webhook.
	valueLife = 30 * 24 * time.Hour
)

// A slot is one key of the bucket, with the value that it was last known to hold.
type slot[T any] struct {
	Format int `json:"v"`
	Value  T   `json:"value"`

	key      fanout.Key
	revision uint64
}

// open reads an entry. An unset key gives the zero value, and a Format of 0.
func open[T any](e fanout.Entry) (*slot[T], error) {
	s := &slot[T]{key: e.Key, revision: e.Revision}
	if len(e.Value) > 0 && (json.Unmarshal(e.Value, s) != nil || s.Format != format) {
		return nil, fmt.Errorf("the value of %q is not of format %d", e.Key, format)
	}
	return s, nil
}

func load[T any](ctx context.Context, bucket fanout.Bucket, key ...string) (*slot[T], error) {
	ctx, cancel := context.WithTimeout(ctx, fanout.StorePatience)
	defer cancel()
	e, err := bucket.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return open[T](e)
}

// save fails with fanout.ErrConflict if the key has changed since it was loaded or saved.
func (s *slot[T]) save(ctx context.Context, bucket fanout.Bucket) error {
	ctx, cancel := context.WithTimeout(ctx, fanout.StorePatience)
	defer cancel()
	s.Format = format
	value, err := protocol.Marshal(s)
	if err == nil {
		s.revision, err = bucket.UpdateFor(ctx, s.key, value, s.revision, valueLife)
	}
	return err
}
