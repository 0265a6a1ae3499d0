// Package app is what the relay and coordinator commands share: their common
// flags, their logs, and how they start and stop.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/term"
)

// version is set by the linker in a release.
var version string

// Version names this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// Main runs a command line and exits. SIGINT and SIGTERM end the context that
// actions get. An action sets the exit status by returning a cli.Exit; any other
// error exits 1.
func Main(root *cli.Command) {
	root.Version, root.EnableShellCompletion, root.Suggest = Version(), true, true
	root.ConfigureShellCompletionCommand = func(c *cli.Command) { c.Hidden = false }
	root.ExitErrHandler = func(context.Context, *cli.Command, error) {}
	root.Commands = append(root.Commands, &cli.Command{Name: "version", Usage: "Print the version",
		Action: func(context.Context, *cli.Command) error {
			_, err := fmt.Printf("%s %s (%s, %s/%s)\n", root.Name, Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		}})
	briefUsageErrors(root)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.Run(ctx, os.Args)
	stop()
	if err == nil {
		return
	}
	if message := term.Text(err.Error()); message != "" {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name, message)
	}
	if exit, ok := errors.AsType[cli.ExitCoder](err); ok {
		os.Exit(exit.ExitCode())
	}
	os.Exit(1)
}

// briefUsageErrors keeps a mistake's message from drowning in the whole help text.
func briefUsageErrors(c *cli.Command) {
	c.OnUsageError = func(_ context.Context, c *cli.Command, err error, _ bool) error {
		return fmt.Errorf("%w; see `%s --help`", err, c.FullName())
	}
	for _, sub := range c.Commands {
		briefUsageErrors(sub)
	}
}

// LogFlags are the flags that [Logger] reads.
func LogFlags() []cli.Flag {
	return []cli.Flag{
		String("log-level", "info", "`LEVEL` of the log: debug, info, warn or error"),
		String("log-format", "text", "`FORMAT` of the log: text or json"),
	}
}

// Logger returns a structured log on standard error.
func Logger(c *cli.Command) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(c.String("log-level"))) != nil {
		return nil, errors.New("--log-level must be debug, info, warn or error")
	}
	options := &slog.HandlerOptions{Level: level}
	switch c.String("log-format") {
	case "text":
		return slog.New(slog.NewTextHandler(os.Stderr, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), nil
	}
	return nil, errors.New("--log-format must be text or json")
}
