package app

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/board"
	"github.com/scenerelay/scenerelay/internal/coordinator"
	"github.com/scenerelay/scenerelay/internal/github"
)

// CoordinatorFlags are the flags that [CoordinatorOptions] reads beside --public-url.
func CoordinatorFlags() []cli.Flag {
	token := String("github-token", "", "the `TOKEN` itself, in place of the file; best set in the environment")
	secret := String("github-secret", "", "the `SECRET` itself, in place of the file; best set in the environment")
	token.HideDefault, secret.HideDefault = true, true
	return []cli.Flag{
		Duration("abandon-after", board.DefaultPatience, "how long a run may be silent before it is abandoned"),
		Bool("rebuild", "fold every run again from the log at the start, trusting no stored state"),
		String("github-token-file", "", "`FILE` of a GitHub token; with a webhook secret, it turns GitHub on"), token,
		String("github-secret-file", "", "`FILE` of the secret of the webhook at "+github.WebhookPath), secret,
		String("github-api", github.DefaultAPI, "`URL` of GitHub's REST API"),
		String("github-context", github.DefaultContext, "the `NAME` of the commit status"),
	}
}

// CoordinatorOptions returns what the flags ask of a coordinator.
func CoordinatorOptions(c *cli.Command) (o coordinator.Options, err error) {
	o = coordinator.Options{AbandonAfter: c.Duration("abandon-after"), Rebuild: c.Bool("rebuild")}
	link := github.Options{PublicURL: c.String("public-url"), API: c.String("github-api"), Context: c.String("github-context")}
	if link.Token, err = credential(c, "github-token"); err != nil {
		return o, err
	}
	if link.Secret, err = credential(c, "github-secret"); err != nil || link.Token+link.Secret == "" {
		return o, err
	}
	o.GitHub = &link
	return o, link.Check()
}

// credential reads --NAME-file, or else --NAME.
func credential(c *cli.Command, name string) (string, error) {
	file := c.String(name + "-file")
	if file == "" {
		return strings.TrimSpace(c.String(name)), nil
	}
	text, err := ReadToken(file)
	if err != nil {
		return "", fmt.Errorf("read --%s-file: %w", name, err)
	} else if text == "" {
		return "", fmt.Errorf("--%s-file %q is empty", name, file)
	}
	return text, nil
}
