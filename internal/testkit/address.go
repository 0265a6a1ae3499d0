package testkit

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// claims holds a UDP socket on each port that was handed out, for as long as the
// process lives, so that no test in this or another binary is given the same one.
var claims sync.Map

// SteadyAddress returns a free loopback address for a server that will restart.
// Its port is below those that systems give to outgoing connections, one of
// which could otherwise take it while the server is down.
func SteadyAddress() string {
	for {
		address := fmt.Sprintf("127.0.0.1:%d", 12000+rand.N(20000))
		if claim, err := net.ListenPacket("udp", address); err == nil {
			if claims.Store(address, claim); vacant(address) {
				return address
			}
		}
	}
}

func vacant(address string) bool {
	trial, err := net.Listen("tcp", address)
	if err != nil {
		return false
	}
	trial.Close()
	// A child that was forked meanwhile keeps the trial open until it runs its program.
	lingering, err := net.Dial("tcp", address)
	if err == nil {
		lingering.Close()
	}
	return err != nil
}
