package app

import (
	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/coordinator"
)

// CoordinatorFlags are the flags that [CoordinatorOptions] reads beside --public-url.
func CoordinatorFlags() []cli.Flag {
	return []cli.Flag{
		Duration("abandon-after", board.DefaultPatience, "how long a run may be silent before it is abandoned"),
		Bool("rebuild", "fold every run again from the log at the start, trusting no stored state"),
	}
}

// CoordinatorOptions returns what the flags ask of a coordinator.
func CoordinatorOptions(c *cli.Command) (coordinator.Options, error) {
	return coordinator.Options{AbandonAfter: c.Duration("abandon-after"), Rebuild: c.Bool("rebuild")}, nil
}
