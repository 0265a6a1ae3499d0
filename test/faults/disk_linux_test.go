//go:build faults

package faults

import "github.com/scenerelay/scenerelay/internal/testkit"

func init() {
	faults = append(faults, fault{"fail the leader's disk", 2, electionBound, func(s *stage) {
		node := s.nodes[s.leader()]
		repair := testkit.FailDisk(s.t, node.process)
		testkit.Eventually(s.t, node.name+" says that it is not ready", func() bool { return !node.ready() })
		s.outlast()
		repair()
	}})
}
