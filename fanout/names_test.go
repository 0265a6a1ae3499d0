package fanout

import (
	"math/rand/v2"
	"regexp"
	"testing"
)

func FuzzNames(f *testing.F) {
	for _, name := range []string{"", "=", "a.b *>", "=3A", "注文/1", "\x00\xff"} {
		f.Add(name, "r")
	}
	token := regexp.MustCompile(`^[-_=a-zA-Z0-9]+$`)
	f.Fuzz(func(t *testing.T, channel, run string) {
		gotChannel, gotRun := splitSubject(runSubject(channel, run))
		if gotChannel != channel || gotRun != run || !token.MatchString(escape(channel)) {
			t.Fatalf("%q and %q came back as %q and %q", channel, run, gotChannel, gotRun)
		}
		unescape(channel) // a foreign subject must not panic
	})
}

func FuzzCursors(f *testing.F) {
	for _, cursor := range []string{"1-7vatk2", "1-7vatk2.3", "0-0", "zzzzzzzzzzzzzz-1", "1-1.-1", "."} {
		f.Add(cursor)
	}
	f.Fuzz(func(t *testing.T, cursor string) {
		link, seen, err := parseCursor(cursor)
		if err != nil {
			return
		}
		text, _ := link.MarshalText()
		if again, _, err := parseCursor(string(text)); again != link || link.Seq == 0 || link.Seq+1 == 0 || seen < 0 {
			t.Fatalf("%q gave %v and %d, then %v, %v", cursor, link, seen, again, err)
		}
	})
}

func TestRangesNeverClaimANumberThatWasNotAdded(t *testing.T) {
	for _, span := range []int64{300, 5000} { // below and above the cap on spans
		random, added := rand.New(rand.NewPCG(1, uint64(span))), map[int64]bool{}
		var r ranges
		for range 2000 {
			if n := random.Int64N(span); !r.has(n) {
				r, added[n] = r.add(n), true
			}
		}
		for n := range span {
			if r.has(n) && !added[n] || span < 2*maxRanges && r.has(n) != added[n] || len(r) > maxRanges {
				t.Fatalf("of %d numbers, %d is wrong in %v", span, n, r)
			}
		}
	}
}
