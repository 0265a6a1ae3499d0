package app

import (
	"os"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/urfave/cli/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/scenerelay/scenerelay/fanout"
)

// NATSFlags are the flags that [HubOptions] reads. usage describes --nats.
func NATSFlags(usage string) []cli.Flag {
	url := String("nats", "", usage)
	url.HideDefault = true // it may hold a password
	return []cli.Flag{
		url,
		String("nats-creds", "", "NATS credentials `FILE` (JWT and seed); a user and password can go in the URL"),
		String("nats-token-file", "", "`FILE` that holds a NATS token"),
		String("nats-ca", "", "`FILE` of the authority that signed the NATS servers' certificates"),
		String("nats-cert", "", "client certificate `FILE` for NATS"),
		String("nats-key", "", "key `FILE` for --nats-cert"),
	}
}

// HubOptions returns the options that reach the NATS servers that the flags name.
func HubOptions(c *cli.Command) (fanout.Options, error) {
	o := fanout.Options{URL: c.String("nats")}
	if file := c.String("nats-creds"); file != "" {
		o.NATS = append(o.NATS, nats.UserCredentials(file))
	}
	if file := c.String("nats-token-file"); file != "" {
		token, err := ReadToken(file)
		if err != nil {
			return o, err
		}
		o.NATS = append(o.NATS, nats.Token(token))
	}
	if file := c.String("nats-ca"); file != "" {
		o.NATS = append(o.NATS, nats.RootCAs(file))
	}
	if cert, key := c.String("nats-cert"), c.String("nats-key"); cert != "" || key != "" {
		o.NATS = append(o.NATS, nats.ClientCert(cert, key))
	}
	return o, nil
}

// ReadToken returns the one credential in a file, however an editor saved it.
func ReadToken(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return strings.TrimSpace(string(data)), err
}
