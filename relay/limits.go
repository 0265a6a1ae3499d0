package relay

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/quota"
)

// Limits cap what clients may use of one node. A zero field takes its default.
type Limits struct {
	// Connections caps streams and uplinks; by default 100,000. One channel may
	// hold half of them, and one token a quarter.
	Connections int64
	// BufferedBytes caps the bodies and frames that are being read or wait for
	// the store; by default 256 MiB. One channel may hold a quarter, and one token half.
	BufferedBytes int64
	// TokenBytesPerHour caps what one token may publish; by default 4 GiB.
	TokenBytesPerHour int64
}

// DefaultLimits are the limits of a zero [Limits].
var DefaultLimits = Limits{Connections: 100_000, BufferedBytes: 256 << 20, TokenBytesPerHour: 4 << 30}

func (l Limits) withDefaults() Limits {
	return Limits{
		Connections:       cmp.Or(l.Connections, DefaultLimits.Connections),
		BufferedBytes:     cmp.Or(l.BufferedBytes, DefaultLimits.BufferedBytes),
		TokenBytesPerHour: cmp.Or(l.TokenBytesPerHour, DefaultLimits.TokenBytesPerHour),
	}
}

func (l Limits) connections() quota.Limits {
	return quota.Limits{Relay: l.Connections, Channel: max(l.Connections/2, 1), Token: max(l.Connections/4, 1)}
}

func (l Limits) newBufferMeter() *quota.Meter {
	return quota.NewMeter(quota.Limits{Relay: l.BufferedBytes, Channel: l.BufferedBytes / 4, Token: l.BufferedBytes / 2},
		func(limit int64) string { return humanize.IBytes(uint64(limit)) + " of queued events" })
}

func (n *Node) openTab(a auth.Access) *quota.Tab {
	return n.buffered.Open(quota.User{Channel: a.Channel, Token: a.ID})
}

var errOverAllowance = errors.New("too many events")

// rememberedTokens bounds an allowance's memory. The least active is forgotten first.
const rememberedTokens = 10_000

// An allowance meters what each token publishes, so that one that may write to
// many channels cannot push every other team's runs out of the store.
type allowance struct {
	perHour int64
	mu      sync.Mutex
	tokens  *simplelru.LRU[string, *rate.Limiter]
}

func newAllowance(perHour int64) *allowance {
	tokens, _ := simplelru.NewLRU[string, *rate.Limiter](rememberedTokens, nil) // fails only for a size below 1
	return &allowance{perHour: perHour, tokens: tokens}
}

func (a *allowance) spend(token string, bytes int) error {
	if token == "" {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter, ok := a.tokens.Get(token)
	if !ok {
		limiter = rate.NewLimiter(rate.Limit(float64(a.perHour)/time.Hour.Seconds()), int(a.perHour))
		a.tokens.Add(token, limiter)
	}
	if !limiter.AllowN(time.Now(), bytes) {
		return fmt.Errorf("%w: this token has reached its limit of %s an hour", errOverAllowance, humanize.IBytes(uint64(a.perHour)))
	}
	return nil
}
