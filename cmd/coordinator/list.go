package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/scenerelay/scenerelay/internal/app"
	"github.com/scenerelay/scenerelay/internal/term"
	"github.com/scenerelay/scenerelay/protocol"
)

const listPatience = 30 * time.Second

func listCommand() *cli.Command {
	return &cli.Command{
		Name:  "list",
		Usage: "List the channels and their boxes",
		Description: `With a token, it lists the channels that the token may view.

Examples:
  coordinator list
  coordinator list --nats nats://127.0.0.1:4222 --json`,
		Flags:  append(app.RouteFlags(), app.Bool("json", "print JSON")),
		Action: listBoxes,
	}
}

func listBoxes(ctx context.Context, c *cli.Command) error {
	if c.Args().Present() {
		return fmt.Errorf("list takes no arguments, but got %q; see `coordinator list --help`", c.Args().First())
	}
	route, err := app.OpenRoute(c, nil)
	if err != nil {
		return err
	}
	defer route.Close()
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var list protocol.Owners
	if route.Hub == nil {
		err = route.Relays.Do(ctx, http.MethodGet, "/api/boxes", nil, &list)
	} else if err = awaitHub(ctx, route.Hub); err == nil {
		list.Boxes, err = route.Hub.Owners(ctx, nil)
	}
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(list)
	case len(list.Boxes) == 0:
		_, err = fmt.Println("No channels yet. Start one with: relay box --channel demo -- npx scenetest")
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHANNEL\tSTATE\tBOX\tREVISION\tCLAIMED\tTEAMS")
	for _, o := range list.Boxes {
		cells := []string{o.Channel, boxState(o), o.Name, fmt.Sprintf("%.12s", o.Revision), "", strings.Join(o.Teams, ", ")}
		if o.Claim != "" {
			cells[4] = humanize.Time(o.Since)
		}
		for i, cell := range cells {
			cells[i] = cmp.Or(term.Line(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func boxState(o protocol.Owner) string {
	switch {
	case o.Claim == "":
		return "no box"
	case o.Released:
		return "released"
	case o.Connected:
		return "connected"
	}
	return "gone"
}
