package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/auth"
)

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "Make the secrets that a cluster shares, unless they exist",
		Description: `It never replaces a secret, so it can run before every start.

Examples:
  relay init --secret-file relay.secret
  relay init --secret-file relay.secret --nats-token-file nats.token --link https://relay.example.com`,
		Flags: []cli.Flag{
			app.String("secret-file", "", "`FILE` for the secret that signs tokens"),
			app.String("nats-token-file", "", "`FILE` for the token that NATS nodes ask for"),
			app.String("link", "", "also print a login link, for every channel, to the relay at this `URL`"),
			app.Duration("ttl", 24*time.Hour, "how long the link lasts"),
			app.String("token-command", "", "the `COMMAND` that the advice names for making tokens (default: relay token --secret-file FILE)"),
		},
		Action: initSecrets,
	}
}

func initSecrets(_ context.Context, c *cli.Command) error {
	secretFile, tokenFile := c.String("secret-file"), c.String("nats-token-file")
	if c.Args().Present() || secretFile+tokenFile == "" {
		return errors.New("name the files to make with --secret-file and --nats-token-file; see `relay init --help`")
	}
	for _, file := range []string{secretFile, tokenFile} {
		if file == "" {
			continue
		}
		if err := makeSecret(file); err != nil {
			return err
		}
	}
	url := strings.TrimRight(c.String("link"), "/")
	if url == "" {
		return nil
	}
	grant := &auth.Grant{Channels: "*", Scopes: []auth.Scope{auth.View, auth.Command}, Expires: time.Now().Add(c.Duration("ttl"))}
	token, err := sign(secretFile, grant)
	if err != nil {
		return err
	}
	command := c.String("token-command")
	if command == "" {
		command = fmt.Sprintf("relay token --secret-file %q", secretFile)
	}
	fmt.Printf("Log in, until %s:\n  %s/login?token=%s\n", grant.Expires.Format(time.RFC3339), url, token)
	fmt.Printf("Get a token for a box:\n  %s --channel demo --scope box\n", command)
	fmt.Printf("Then run your scenes:\n  relay box --url %s --channel demo --token TOKEN -- npx scenetest\n", url)
	return nil
}

// makeSecret fills a file that is missing, or that a crash left empty.
func makeSecret(path string) error {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; name a file", path)
	} else if err == nil && info.Size() > 0 {
		fmt.Printf("Kept %s\n", path)
		return nil
	} else if err == nil {
		_ = os.Remove(path) // if this fails, so does the next step
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; create its folder first", err)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(auth.NewSecret())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	fmt.Printf("Made %s\n", path)
	return nil
}
