// Package test runs the built commands end to end.
package test

import (
	"testing"

	"github.com/scenerelay/scenerelay/internal/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }
