package fanout

import "time"

var clockStart = time.Now()

// Clock is this process's own count of milliseconds, which deadlines are given
// in. It is always above zero, and goes on while the machine sleeps.
func Clock() float64 {
	now := time.Now()
	return 1 + milliseconds(max(now.Sub(clockStart), now.Round(0).Sub(clockStart.Round(0))))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// A Reading is another process's [Clock], and when it arrived here.
type Reading struct {
	Clock   float64
	Arrived time.Time
}

// Translate returns t on the other process's clock. The time that the reading
// spent on its way only makes the result earlier, so a deadline that is sent in
// this form holds whatever the two machines' clocks say, and however late it arrives.
func (r Reading) Translate(t time.Time) float64 { return r.Clock + milliseconds(t.Sub(r.Arrived)) }
