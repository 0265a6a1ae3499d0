package board

import (
	"cmp"
	"encoding/xml"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/scenerelay/scenerelay/internal/runstate"
	"github.com/scenerelay/scenerelay/internal/term"
)

// maxMessageBytes bounds a failure's message; its body has the whole text.
const maxMessageBytes = 500

type junitCounts struct {
	Name     string  `xml:"name,attr"`
	Tests    int     `xml:"tests,attr"`
	Failures int     `xml:"failures,attr"`
	Errors   int     `xml:"errors,attr"`
	Skipped  int     `xml:"skipped,attr,omitempty"`
	Time     seconds `xml:"time,attr"`
}

type junitRoot struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	junitCounts
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name      string      `xml:"name,attr"`
	Classname string      `xml:"classname,attr"`
	Time      seconds     `xml:"time,attr"`
	Failure   *junitFault `xml:"failure"`
	Error     *junitFault `xml:"error"`
	Skipped   *junitFault `xml:"skipped"`
}

type junitFault struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr,omitempty"`
	Text    string `xml:",chardata"`
}

// seconds holds milliseconds, and is written as seconds with no exponent.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(s)/1000, 'f', 3, 64), nil
}

func newFault(kind string, faults ...string) *junitFault {
	first, _, _ := strings.Cut(strings.TrimSpace(term.Text(faults[0])), "\n")
	return &junitFault{runstate.Clip(first, maxMessageBytes), term.Line(kind), term.Text(strings.Join(faults, "\n"))}
}

func (c *junitCounts) add(test junitCase) {
	c.Tests++
	c.Time += test.Time
	switch {
	case test.Failure != nil:
		c.Failures++
	case test.Error != nil:
		c.Errors++
	}
}

// WriteJUnit writes the report as JUnit XML, with a suite for each file and a
// case for each scene. A run that did not pass never reads as green: if no scene
// says why, a last case does.
func (r *Report) WriteJUnit(w io.Writer) error {
	root, suites := junitRoot{Name: term.Line("scenetest run " + r.ID)}, map[string]*junitSuite{}
	add := func(test junitCase) {
		suite := suites[test.Classname]
		if suite == nil {
			suite = &junitSuite{Name: test.Classname, Timestamp: time.UnixMilli(r.Began).UTC().Format("2006-01-02T15:04:05")}
			suites[test.Classname], root.Suites = suite, append(root.Suites, suite)
		}
		suite.Cases = append(suite.Cases, test)
		suite.add(test)
		root.add(test)
		if test.Skipped != nil {
			suite.Skipped++ // the schema has no such count for the whole
		}
	}
	for _, s := range r.Scenes {
		test := junitCase{Name: term.Line(s.Name), Classname: cmp.Or(term.Line(s.File), "scenetest"), Time: seconds(min(max(s.Duration, 0), 1<<40))}
		if s.Verdict == runstate.Failed {
			test.Failure = newFault(s.Status, s.Faults()...)
		} else if s.Verdict != runstate.Passed {
			test.Skipped = &junitFault{Message: "the scene has not ended"}
		}
		add(test)
	}
	whole, why := junitCase{Name: "the run", Classname: "scenetest"}, string(r.Status)+": "+r.Describe()
	switch {
	case r.Status == runstate.Failed && root.Failures == 0:
		whole.Failure = newFault(string(r.Status), append([]string{why}, r.Outside.Faults()...)...)
		add(whole)
	case r.Status != runstate.Failed && r.Status != runstate.Passed:
		whole.Error = newFault(string(r.Status), append([]string{why}, r.Outside.Faults()...)...)
		add(whole)
	}
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	return encoder.Encode(root)
}
