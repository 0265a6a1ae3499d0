package app

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/protocol"
)

// DefaultListen is where a relay listens, and clients look, unless told otherwise.
const DefaultListen = "127.0.0.1:4780"

// EnvPrefix starts each flag's environment variable: --secret-file is RELAY_SECRET_FILE.
const EnvPrefix = "RELAY_"

func env(flag string) cli.ValueSourceChain {
	return cli.EnvVars(EnvPrefix + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

// String returns a flag that also has an environment variable, as do the
// constructors after it.
func String(name, value, usage string) *cli.StringFlag {
	return &cli.StringFlag{Name: name, Value: value, Usage: usage, Sources: env(name)}
}

// Strings may be repeated, or separated by commas.
func Strings(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, Sources: env(name), Config: cli.StringConfig{TrimSpace: true}}
}

// Bool is off by default.
func Bool(name, usage string) *cli.BoolFlag {
	return &cli.BoolFlag{Name: name, Usage: usage, Sources: env(name), HideDefault: true}
}

// Int refuses a negative number.
func Int(name string, value int, usage string) *cli.IntFlag {
	return &cli.IntFlag{Name: name, Value: value, Usage: usage, Sources: env(name), HideDefault: value == 0, Validator: notNegative[int]}
}

// Duration refuses a negative time.
func Duration(name string, value time.Duration, usage string) *cli.DurationFlag {
	return &cli.DurationFlag{Name: name, Value: value, Usage: usage, Sources: env(name), HideDefault: value == 0,
		Validator: notNegative[time.Duration]}
}

func notNegative[T int | time.Duration](v T) error {
	if v < 0 {
		return fmt.Errorf("%v is negative", v)
	}
	return nil
}

// Size takes a size such as "500MB" or "8GiB". Read it with [SizeOf].
func Size(name, usage string) *cli.StringFlag {
	flag := String(name, "", usage)
	flag.Validator = func(text string) error {
		if _, err := humanize.ParseBytes(text); err != nil {
			return fmt.Errorf("%q is not a size such as 500MB or 8GiB", text)
		}
		return nil
	}
	return flag
}

// SizeOf returns the bytes of a [Size] flag, or 0 if it is not set.
func SizeOf(c *cli.Command, name string) int64 {
	bytes, _ := humanize.ParseBytes(c.String(name)) // the flag has checked it
	return int64(min(bytes, 1<<62))
}

// ChannelFlag is --channel.
func ChannelFlag() *cli.StringFlag {
	flag := String("channel", protocol.DefaultChannel, "the `CHANNEL`, as it is, with no URL escapes")
	flag.Validator = protocol.CheckChannel
	return flag
}

// TokenFlag is --token.
func TokenFlag() *cli.StringFlag {
	flag := String("token", "", "a `TOKEN` from 'relay token', if the relay has a secret")
	flag.HideDefault = true
	return flag
}

// ClientFlags are the flags that [Client] reads.
func ClientFlags() []cli.Flag {
	return []cli.Flag{String("url", "http://"+DefaultListen, "the relay's `URL`, or several separated by commas"), TokenFlag()}
}

// Client returns a client of the relays that the flags name.
func Client(c *cli.Command) (*client.Client, error) {
	return client.New(c.String("url"), c.String("token"))
}
