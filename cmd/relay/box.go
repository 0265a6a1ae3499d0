package main

import "github.com/urfave/cli/v3"

func boxCommand() *cli.Command { return &cli.Command{Name: "box"} }
