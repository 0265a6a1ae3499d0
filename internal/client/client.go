// Package client calls relays over HTTP and WebSocket.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/scenerelay/scenerelay/internal/session"
	"github.com/scenerelay/scenerelay/protocol"
)

const (
	// dialTimeout is how long one relay gets to accept a WebSocket.
	dialTimeout = 5 * time.Second
	// answerTimeout is how long it gets for any other answer: twice its own wait for the store.
	answerTimeout = 30 * time.Second
	// silenceLimit allows for two missed heartbeats.
	silenceLimit = 3 * session.DefaultHeartbeat
)

// A Client calls one of several relays of a cluster. After a failure it turns to
// the next. It is safe for concurrent use.
type Client struct {
	urls    []string
	token   string
	http    http.Client
	current atomic.Uint32
}

// New returns a client for URLs that are separated by commas. The token may be empty.
func New(urls, token string) (*Client, error) {
	c := &Client{token: strings.TrimSpace(token), http: http.Client{Timeout: answerTimeout}}
	for text := range strings.SplitSeq(urls, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "http://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.RawQuery+u.Fragment != "" {
			return nil, errors.New("--url must be a relay's address, such as http://127.0.0.1:4780")
		}
		if strings.Contains(u.Path, "/c/") {
			return nil, errors.New("--url is the relay's address alone; name the channel with --channel")
		}
		c.urls = append(c.urls, strings.TrimRight(u.String(), "/"))
	}
	return c, nil
}

// ChannelPath is the path of a channel's route, such as "/events".
func ChannelPath(channel, route string) string { return "/c/" + url.PathEscape(channel) + route }

// URL is the relay that the client will try next.
func (c *Client) URL() string { return c.urls[int(c.current.Load())%len(c.urls)] }

// Turn makes the client try the next relay, as after a lost connection.
func (c *Client) Turn() { c.current.Add(1) }

// A StatusError is a relay's refusal.
type StatusError struct {
	Status  int
	Message string
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s (HTTP %d)", e.Message, e.Status) }

// Permanent reports whether trying again, or trying another relay, cannot help with err.
func Permanent(err error) bool {
	refusal, ok := errors.AsType[*StatusError](err)
	return ok && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests
}

func refusal(res *http.Response) error {
	var answer protocol.Answer
	if res.StatusCode == http.StatusUpgradeRequired {
		answer.Error = "the WebSocket did not get through; a proxy in front of the relay must pass upgrades"
	} else if json.UnmarshalRead(io.LimitReader(res.Body, 64<<10), &answer) != nil || answer.Error == "" {
		answer.Error = "the answer is not a relay's; check --url"
	}
	return &StatusError{res.StatusCode, answer.Error}
}

func unreachable(base string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	host := base
	if u, parseErr := url.Parse(base); parseErr == nil { // the path may hold a token
		host = u.Host
	}
	return fmt.Errorf("no relay answered at %s (%w); start one with `relay serve`, or check --url", host, err)
}

func (c *Client) header() http.Header {
	if c.token == "" {
		return http.Header{}
	}
	return http.Header{"Authorization": {"Bearer " + c.token}}
}

// each calls try with one relay after another, until one succeeds or retry says to stop.
func (c *Client) each(ctx context.Context, retry func(error) bool, try func(base string) error) (err error) {
	for range c.urls {
		if err = try(c.URL()); err == nil || ctx.Err() != nil || Permanent(err) {
			break
		}
		if c.Turn(); !retry(err) {
			break
		}
	}
	return err
}

// Do sends body, if set, as JSON, and reads a 200 answer into answer, if set.
// Only a GET, or a request that was never sent, is tried on another relay.
func (c *Client) Do(ctx context.Context, method, path string, body, answer any) error {
	var data []byte
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return err
		}
	}
	retry := func(err error) bool { return method == http.MethodGet || NeverSent(err) }
	return c.each(ctx, retry, func(base string) error {
		req, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(data))
		if err != nil {
			return err
		}
		req.Header = c.header()
		res, err := c.http.Do(req)
		if err != nil {
			return unreachable(base, err)
		}
		defer res.Body.Close()
		if res.StatusCode != http.StatusOK {
			return refusal(res)
		}
		if answer != nil {
			if err := json.UnmarshalRead(res.Body, answer); err != nil {
				return fmt.Errorf("the answer is not a relay's (%w); check --url", err)
			}
		}
		return nil
	})
}

// NeverSent reports whether err shows that a request cannot have reached a relay.
func NeverSent(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial"
}

// Dial opens a WebSocket on the first relay that takes it.
func (c *Client) Dial(ctx context.Context, path string) (conn *websocket.Conn, err error) {
	err = c.each(ctx, func(error) bool { return true }, func(base string) error {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		var res *http.Response
		conn, res, err = websocket.Dial(ctx, base+path, &websocket.DialOptions{HTTPHeader: c.header()}) //nolint:bodyclose // Dial does
		switch {
		case err == nil:
			conn.SetReadLimit(protocol.MaxBodyBytes)
			return nil
		case res != nil && res.Body != nil:
			return refusal(res)
		}
		return unreachable(base, err)
	})
	return conn, err
}

// Read returns a relay's next frame. It closes the connection if none comes within silence.
func Read(ctx context.Context, conn *websocket.Conn, silence time.Duration) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, silence, fmt.Errorf("it was silent for %v", silence))
	defer cancel()
	_, frame, err := conn.Read(ctx)
	if err != nil {
		return nil, fmt.Errorf("the connection to the relay was lost: %w", cmp.Or(context.Cause(ctx), err))
	}
	return frame, nil
}
