package main

import "github.com/urfave/cli/v3"

func sendCommand() *cli.Command { return &cli.Command{Name: "send"} }
