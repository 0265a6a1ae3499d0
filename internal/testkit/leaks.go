package testkit

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

// MainWithoutLeaks is a TestMain that fails if a goroutine of ours, or of a NATS
// client, survives the tests. The NATS server's are not counted: it leaves some
// behind when it is stopped while creating a stream.
func MainWithoutLeaks(m *testing.M) {
	status := m.Run()
	if err := goleak.Find(); status == 0 && err != nil && (strings.Contains(err.Error(), "scenerelay/scenerelay/") || strings.Contains(err.Error(), "nats.go")) {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}
