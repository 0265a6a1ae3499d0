//go:build unix && faults

package faults

import (
	"math/rand/v2"
	"os"
	"syscall"
	"time"
)

// A fault harms a cluster and undoes the harm. It may return before all are ready again.
type fault struct {
	name string
	// weight is its share of a long run; the slow kinds have less.
	weight int
	// bound, if set, is the longest silence that viewers are promised.
	bound  time.Duration
	strike func(s *stage)
}

// A stage is what a fault acts on. All of its choices come from the seed.
type stage struct {
	*rig
	*load
	rand *rand.Rand
}

const (
	resumeBound   = 2 * time.Second
	electionBound = 10 * time.Second
	restartBound  = time.Second
)

var faults = []fault{
	{"kill a relay", 5, resumeBound, func(s *stage) { s.crash(s.pick(s.relays)) }},
	{"freeze a relay", 3, 0, func(s *stage) { s.freeze(s.pick(s.relays), func() { s.linger(6 * time.Second) }) }},
	{"kill the leader", 3, electionBound, func(s *stage) { s.crash(s.nodes[s.leader()]) }},
	{"freeze the leader", 2, electionBound, func(s *stage) { s.freeze(s.nodes[s.leader()], s.outlast) }},
	{"cut off the leader", 2, electionBound, func(s *stage) { s.partition(s.leader(), s.outlast) }},
	{"kill a follower", 3, electionBound, func(s *stage) { s.crash(s.nodes[s.follower()]) }},
	{"freeze a follower", 2, electionBound, func(s *stage) { s.freeze(s.nodes[s.follower()], s.outlastNotice) }},
	{"cut off a follower", 2, electionBound, func(s *stage) { s.partition(s.follower(), s.outlastNotice) }},
	{"replace a node's disk", 1, electionBound, (*stage).replaceDisk},
	{"kill a coordinator", 3, restartBound, func(s *stage) { s.crash(s.pick(s.coordinators)) }},
	{"freeze a coordinator", 2, restartBound, func(s *stage) { s.freeze(s.pick(s.coordinators), s.outlast) }},
	{"restart the NATS nodes in turn", 1, restartBound, func(s *stage) { s.roll(s.nodes) }},
	{"restart everything in turn", 1, restartBound, func(s *stage) { s.roll(s.members()) }},
	{"kill everything at once", 1, 0, (*stage).blackOut},
}

func (s *stage) pick(members []*member) *member { return members[s.rand.IntN(len(members))] }

func (s *stage) follower() int { return (s.leader() + 1 + s.rand.IntN(2)) % len(s.nodes) }

func (s *stage) linger(most time.Duration) { time.Sleep(time.Duration(s.rand.Int64N(int64(most)))) }

// outlast keeps a fault up until the cluster works in spite of it.
func (s *stage) outlast() {
	s.awaitFlow()
	s.linger(time.Second)
}

// outlastNotice is for a fault that the cluster may work round before it has even noticed.
func (s *stage) outlastNotice() {
	s.linger(7 * time.Second)
	s.awaitFlow()
}

func (s *stage) crash(m *member) {
	m.kill()
	s.outlast()
	m.start()
}

func (s *stage) freeze(m *member, meanwhile func()) {
	m.signal(syscall.SIGSTOP)
	meanwhile()
	m.signal(syscall.SIGCONT)
}

func (s *stage) partition(node int, meanwhile func()) {
	s.isolate(node, true)
	meanwhile()
	s.isolate(node, false)
}

func (s *stage) replaceDisk() {
	m := s.pick(s.nodes)
	m.kill()
	s.outlast()
	if err := os.RemoveAll(m.dir); err != nil {
		s.t.Fatal(err)
	}
	m.start()
}

func (s *stage) roll(members []*member) {
	for _, m := range members {
		m.stop()
		m.start()
		m.awaitReady()
		s.awaitFlow()
	}
}

func (s *stage) blackOut() {
	members := s.members()
	for _, m := range members {
		m.signal(syscall.SIGKILL)
	}
	for _, m := range members {
		<-m.process.Exited
	}
	for _, i := range s.rand.Perm(len(members)) {
		members[i].start()
	}
}

// schedule returns every kind of fault once, and then as many more as make n.
func schedule(rand *rand.Rand, n int) (plan []fault) {
	var urn []fault
	for _, i := range rand.Perm(len(faults)) {
		plan = append(plan, faults[i])
		for range faults[i].weight {
			urn = append(urn, faults[i])
		}
	}
	for len(plan) < n {
		plan = append(plan, urn[rand.IntN(len(urn))])
	}
	return plan
}

func named(names ...string) (plan []fault) {
	for _, name := range names {
		for _, f := range faults {
			if f.name == name {
				plan = append(plan, f)
			}
		}
	}
	return plan
}
