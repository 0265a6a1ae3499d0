package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/auth"
	"github.com/scenerelay/scenerelay/internal/client"
	"github.com/scenerelay/scenerelay/protocol"
)

func tokenCommand() *cli.Command {
	return &cli.Command{
		Name:  "token",
		Usage: "Make a token, or revoke one",
		Description: `The token goes to standard output, and on a terminal its id goes to standard error.

Examples:
  relay token --secret-file relay.secret --channel acme:shop:42 --scope box --ttl 2h --name ci
  relay token --secret-file relay.secret --channel 'acme:*' --scope view,command --link https://relay.example.com`,
		Flags: []cli.Flag{
			app.String("secret-file", "", "the relay's secret `FILE`"),
			local(app.String("channel", "", "one `CHANNEL`, or a prefix followed by *")),
			local(app.String("scope", "view", "`SCOPES`, separated by commas: view, publish, command, box, admin")),
			local(app.Duration("ttl", 24*time.Hour, "how long the token lasts")),
			local(app.String("name", "", "the holder's `NAME`, which viewers see beside their commands")),
			local(app.String("link", "", "print a login link to the relay at this `URL` instead")),
		},
		Action: makeToken,
		Commands: []*cli.Command{{
			Name:      "revoke",
			Usage:     "End a token on every relay, and close its streams",
			ArgsUsage: "TOKEN|ID",
			Description: `It needs --secret-file, or a --token with the scope admin.

Examples:
  relay token revoke --url https://relay.example.com --secret-file relay.secret "$LEAKED"`,
			Flags:  app.ClientFlags(),
			Action: revokeToken,
		}},
	}
}

// local keeps a flag from its command's subcommands.
func local[T, C any, V cli.ValueCreator[T, C]](flag *cli.FlagBase[T, C, V]) cli.Flag {
	flag.Local = true
	return flag
}

func sign(secretFile string, grant *auth.Grant) (string, error) {
	if secretFile == "" {
		return "", errors.New("name the relay's secret with --secret-file")
	}
	secrets, err := auth.ReadSecrets(secretFile)
	if err != nil {
		return "", err
	}
	return secrets.Sign(grant)
}

func makeToken(_ context.Context, c *cli.Command) error {
	scopes, err := auth.ParseScopes(c.String("scope"))
	switch {
	case err != nil:
		return err
	case c.Args().Present():
		return fmt.Errorf("unexpected argument %q; quote a pattern, as in --channel '*'", c.Args().First())
	case c.String("channel") == "":
		return errors.New("say what the token is for: --channel acme:shop:42, 'acme:shop:*' or '*'")
	case c.Duration("ttl") == 0:
		return errors.New("--ttl must be above zero")
	}
	grant := &auth.Grant{Name: c.String("name"), Channels: auth.Pattern(c.String("channel")), Scopes: scopes, Expires: time.Now().Add(c.Duration("ttl"))}
	token, err := sign(c.String("secret-file"), grant)
	if err != nil {
		return err
	}
	if url := c.String("link"); url != "" {
		token = strings.TrimRight(url, "/") + "/login?token=" + token
	}
	fmt.Println(token)
	if term.IsTerminal(int(os.Stderr.Fd())) {
		fmt.Fprintf(os.Stderr, "id %s, expires %s\n", grant.ID, grant.Expires.Format(time.RFC3339))
	}
	return nil
}

func revokeToken(ctx context.Context, c *cli.Command) error {
	if c.NArg() != 1 {
		return errors.New("name one token, or its id; see `relay token revoke --help`")
	}
	admin := c.String("token")
	if admin == "" || c.String("secret-file") != "" {
		var err error
		grant := &auth.Grant{Channels: "*", Scopes: []auth.Scope{auth.Admin}, Expires: time.Now().Add(5 * time.Minute)}
		if admin, err = sign(c.String("secret-file"), grant); err != nil {
			return err
		}
	}
	relays, err := client.New(c.String("url"), admin)
	if err != nil {
		return err
	}
	target, field := strings.TrimSpace(c.Args().First()), "id"
	if strings.Contains(target, ".") {
		field = "token"
	}
	var answer protocol.Answer
	if err := relays.Do(ctx, http.MethodPost, "/api/revocations", map[string]string{field: target}, &answer); err != nil {
		return err
	} else if !answer.OK {
		return errors.New("nothing was revoked: the answer is not a relay's; check --url")
	}
	fmt.Println("Revoked")
	return nil
}
