package quota

import "io"

// A Tab charges bytes to a user as they are read, so that a slow sender holds
// only what it has sent. It is not safe for concurrent use.
type Tab struct {
	meter *Meter
	user  User
	owed  int64
}

// Open starts a tab, which the caller must close.
func (m *Meter) Open(u User) *Tab { return &Tab{meter: m, user: u} }

// Reader returns a reader of r that fails with an [*Exceeded] past a limit.
func (t *Tab) Reader(r io.Reader) io.Reader { return tabReader{t, r} }

// Close gives back all that was charged.
func (t *Tab) Close() {
	t.meter.Give(t.user, t.owed)
	t.owed = 0
}

type tabReader struct {
	tab *Tab
	r   io.Reader
}

func (r tabReader) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	if n > 0 {
		if err := r.tab.meter.Take(r.tab.user, int64(n)); err != nil {
			return 0, err
		}
		r.tab.owed += int64(n)
	}
	return n, err
}
