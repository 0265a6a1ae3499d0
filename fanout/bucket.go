package fanout

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// tombstoneLife is how long a deleted key's marker stays. A watcher that is away
// for longer has been disturbed, and reads the whole bucket again.
const tombstoneLife = time.Hour

// ErrConflict is returned by a conditional write whose key has moved on.
var ErrConflict = errors.New("the key was changed by someone else")

// A Key is a path of names. Any text may be a name.
type Key []string

// An Entry is a key's latest value. Value is empty if the key is unset or
// deleted; Revision is what a conditional write must expect even then.
type Entry struct {
	Key      Key
	Value    []byte
	Revision uint64
	Time     time.Time
}

// A Bucket is a NATS key-value bucket, as durable as the log. Unlike the client
// library's it reads from the leader and watches without a consumer.
//
// Reads try until their context ends. A write is sent once, and if it fails it
// may still have happened: even ErrConflict can come from a replaced leader
// while the new one stores it. Read the key again to know.
type Bucket struct {
	hub  *Hub
	name string
}

// Bucket returns the bucket "scenetest_<name>", which is created on first use.
// The name must be a plain word.
func (h *Hub) Bucket(name string) Bucket { return Bucket{h, "scenetest_" + name} }

func (b Bucket) stream() string { return "KV_" + b.name }
func (b Bucket) prefix() string { return "$KV." + b.name + "." }
func (b Bucket) live() string   { return "scenetest.kv." + b.name + ".>" }

func (b Bucket) subject(key Key) string {
	tokens := make([]string, len(key))
	for i, name := range key {
		tokens[i] = escape(name)
	}
	return b.prefix() + strings.Join(tokens, ".")
}

func (b Bucket) entry(m *jetstream.RawStreamMsg) Entry {
	key := strings.Split(strings.TrimPrefix(m.Subject, b.prefix()), ".")
	for i, token := range key {
		key[i] = unescape(token)
	}
	return Entry{Key: key, Value: m.Data, Revision: m.Sequence, Time: m.Time}
}

// ensure creates the bucket if it is missing, and returns when it was created.
func (b Bucket) ensure(ctx context.Context) (created time.Time, _ error) {
	ctx, unbind := b.hub.term.bound(ctx)
	defer unbind()
	stream, err := b.hub.js.Stream(ctx, b.stream())
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		_, err = b.hub.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: b.name, Replicas: b.hub.replicas(), LimitMarkerTTL: tombstoneLife,
			RePublish: &jetstream.RePublish{Source: b.prefix() + ">", Destination: b.live()},
		})
		if err == nil {
			stream, err = b.hub.js.Stream(ctx, b.stream())
		}
	}
	if err != nil {
		return created, err
	}
	return stream.CachedInfo().Created, b.hub.scale(ctx, stream.CachedInfo().Config)
}

// Get returns a key's entry.
func (b Bucket) Get(ctx context.Context, key Key) (Entry, error) {
	m, err := persist(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		m, err := b.hub.askLeader(ctx, b.stream(), query{LastFor: b.subject(key)})
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			_, ensured := b.ensure(ctx)
			err = errors.Join(err, ensured)
		}
		return m, err
	})
	if m == nil {
		return Entry{Key: key}, err
	}
	return b.entry(m), err
}

// Put sets a key and returns its new revision.
func (b Bucket) Put(ctx context.Context, key Key, value []byte) (uint64, error) {
	return b.write(ctx, key, value, nats.Header{})
}

// Update sets a key if it is still at the given revision.
func (b Bucket) Update(ctx context.Context, key Key, value []byte, revision uint64) (uint64, error) {
	return b.write(ctx, key, value, expecting(revision))
}

// UpdateFor is [Bucket.Update] for a value that is deleted after a time.
func (b Bucket) UpdateFor(ctx context.Context, key Key, value []byte, revision uint64, life time.Duration) (uint64, error) {
	header := expecting(revision)
	header.Set(jetstream.MsgTTLHeader, life.String())
	return b.write(ctx, key, value, header)
}

// Delete unsets a key if it is still at the given revision.
func (b Bucket) Delete(ctx context.Context, key Key, revision uint64) error {
	header := expecting(revision)
	header.Set("KV-Operation", "PURGE")
	header.Set(jetstream.MsgTTLHeader, tombstoneLife.String())
	_, err := b.write(ctx, key, nil, header)
	return err
}

func expecting(seq uint64) nats.Header {
	return nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(seq, 10)}}
}

func (b Bucket) write(ctx context.Context, key Key, value []byte, header nats.Header) (uint64, error) {
	msg := &nats.Msg{Subject: b.subject(key), Data: value, Header: header}
	for pauses := newPauses(); ; {
		seq, err := b.hub.publish(ctx, msg)
		if isConflict(err) {
			return 0, ErrConflict
		}
		if !errors.Is(err, nats.ErrNoResponders) {
			return seq, err
		}
		// Nobody took it: the bucket is missing, or is electing a leader.
		attempt, cancel := context.WithTimeout(ctx, lastTimeout)
		_, ensured := b.ensure(attempt)
		cancel()
		if sleep(ctx, pauses.NextBackOff()) != nil {
			return 0, errors.Join(err, ensured)
		}
	}
}

// List returns the set keys that extend prefix, oldest change first. A key that
// changes during the call may come twice.
func (b Bucket) List(ctx context.Context, prefix Key) (entries []Entry, _ error) {
	if _, err := persist(ctx, b.ensure); err != nil {
		return nil, err
	}
	_, err := b.hub.scan(ctx, b.stream(), strings.TrimSuffix(b.subject(prefix), ".")+".>", 0, func(m *jetstream.RawStreamMsg) error {
		if len(m.Data) > 0 {
			entries = append(entries, b.entry(m))
		}
		return nil
	})
	return entries, err
}

// Watch calls each with every entry and then with every change, deletions
// included, through any outage, until ctx ends or the hub closes. After an
// outage it may repeat an entry. It calls caughtUp, if set, whenever the store
// has confirmed that each has seen everything. Calls are never concurrent.
func (b Bucket) Watch(ctx context.Context, each func(Entry), caughtUp func()) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.hub.ctx, cancel)()
	known := map[string]int{} // for each set key's subject, the last pass that saw it
	for pass := 1; ; pass++ {
		created, err := persist(ctx, b.ensure)
		if err != nil {
			return
		}
		swept := false
		_ = b.follow(ctx, func(m *jetstream.RawStreamMsg) error {
			if known[m.Subject] = pass; len(m.Data) == 0 {
				delete(known, m.Subject)
			}
			each(b.entry(m))
			return nil
		}, func() error {
			// A bucket that was deleted and made again numbers its entries from 1.
			if now, err := persist(ctx, b.ensure); err != nil || !now.Equal(created) {
				return ErrDisturbed
			}
			if !swept {
				swept = true
				for subject, seen := range known {
					if seen != pass {
						delete(known, subject)
						each(b.entry(&jetstream.RawStreamMsg{Subject: subject}))
					}
				}
			}
			if caughtUp != nil {
				caughtUp()
			}
			return nil
		})
	}
}

// follow is [Hub.Follow] for the whole bucket.
func (b Bucket) follow(ctx context.Context, each func(*jetstream.RawStreamMsg) error, caughtUp func() error) error {
	type message = *jetstream.RawStreamMsg
	live := make(chan message, liveBuffer)
	sub, err := b.hub.listen(b.live(), func(m message) { offer(live, m) })
	if err != nil {
		return err
	}
	defer sub.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	return source[message]{hub: b.hub, stream: b.stream(), live: live,
		open: func(m message) (message, error) { return m, nil },
		seq:  func(m message) uint64 { return m.Sequence },
	}.follow(ctx, 0, each, caughtUp)
}
