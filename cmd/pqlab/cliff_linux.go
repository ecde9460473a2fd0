package main

import (
	"encoding/json"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/sweep/cliff"
)

func init() { commands = append(commands, cliffCommand) }

// notOnCliff are the profile flags that the search for a cliff sets for itself.
var notOnCliff = append([]string{"loss", "uplink_loss", "burst", "jitter", "reorder", "session"}, notMapped...)

func cliffCommand() *cli.Command {
	return &cli.Command{
		Name:  "cliff",
		Usage: "find how many bytes remain before the handshake takes another round trip",
		Description: "It pads one profile's chain until the server's flight outgrows the congestion window or QUIC's amplification limit,\n" +
			"and measures each remedy. Nothing is lost on the path, and an rtt of 0 stands for 50ms.\n\nExamples:\n" +
			"   sudo pqlab cliff --stack openssl-3.5.0 --tls fullpqc\n" +
			"   sudo pqlab cliff --stack openssl-3.5.0 --chain mldsa65,mldsa65,mldsa65 --mtu 1280\n" +
			"   sudo pqlab cliff --grid site.yaml --only tls=mine --format json",
		Flags: append(profileFlags(notOnCliff...),
			&cli.StringFlag{Name: "grid", Usage: "take the profile from the grid `FILE`", TakesFile: true},
			&cli.StringSliceFlag{Name: "only", Usage: "take the profile with `AXIS=VALUE`"},
			&cli.StringFlag{Name: "format", Value: "text", Usage: "write `text` or json"},
			&cli.StringFlag{Name: "timeout", DefaultText: "5s", Usage: "give a request up after `TIME`"},
		),
		Action: inLab(runCliff),
	}
}

func runCliff(c *cli.Context) error {
	format := strings.ToLower(c.String("format"))
	switch {
	case format != "text" && format != "json":
		return badInput("there is no format %q; choose from text, json", format)
	case c.Args().Present():
		return badInput("cliff takes only flags, and %q is none; give a grid as `--grid FILE`", c.Args().First())
	}
	plan, err := planOf(c, overrides(c, append(profileKeys(notOnCliff...), "timeout")...))
	if err != nil {
		return sweepError(err)
	}
	found, err := cliff.Find(c.Context, plan.Grid, plan.Profiles, c.App.ErrWriter)
	if err != nil {
		return sweepError(err)
	} else if format == "text" {
		return found.WriteText(c.App.Writer)
	}
	encoder := json.NewEncoder(c.App.Writer)
	encoder.SetIndent("", "  ")
	return encoder.Encode(found)
}
