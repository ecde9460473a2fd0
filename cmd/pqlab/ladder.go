package main

import (
	"errors"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/pqlab/pqlab/analysis/inspect"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/sweep/grid"
)

func init() { commands = append(commands, ladderCommand) }

func ladderCommand() *cli.Command {
	return &cli.Command{
		Name:      "ladder",
		Usage:     "show the packets of a request kept in an archive, and where its time went",
		ArgsUsage: "DIR",
		Description: "Examples:\n   pqlab ladder results/demo\n" +
			"   pqlab ladder results/paper --only tls=fullpqc --only loss=3% --request 2 --svg ladder.svg",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "profile", Usage: "look in the profile `ID`, as the profile column has it"},
			&cli.StringSliceFlag{Name: "only", Usage: "look in the profiles with `AXIS=VALUE`"},
			&cli.IntFlag{Name: "request", DefaultText: "the slowest kept", Usage: "show the profile's request `N`, from 0"},
			ladderSVGFlag(),
		},
		Action: runLadder,
	}
}

func ladderSVGFlag() cli.Flag {
	return &cli.StringFlag{Name: "svg", Usage: "also draw the ladder in `FILE`", TakesFile: true}
}

func runLadder(c *cli.Context) error {
	if c.NArg() != 1 {
		return badInput("name one archive, as in `pqlab ladder results/demo`; for a capture file, see `pqlab pcap --help`")
	}
	if err := checkLadderSVG(c.String("svg")); err != nil {
		return err
	}
	a, err := archive.Open(c.Args().First())
	if err != nil {
		return archiveError(err)
	}
	profiles, err := chooseProfiles(c, a)
	if err != nil {
		return err
	}
	var chosen inspect.Request
	if c.IsSet("request") {
		chosen, err = inspect.Numbered(a, profiles, c.Int("request"))
	} else {
		chosen, err = inspect.SlowestKept(a, profiles)
	}
	if errors.As(err, new(inspect.ChoiceError)) {
		return inputError{err}
	} else if err != nil {
		return err
	}
	drawing, err := chosen.Show(c.App.Writer, c.App.ErrWriter)
	if err != nil {
		return err
	}
	return saveLadderSVG(c, drawing)
}

func chooseProfiles(c *cli.Context, a *archive.Archive) ([]archive.Profile, error) {
	ids := []string{c.String("profile")}
	if !c.IsSet("profile") {
		var err error
		if ids, err = grid.Archived(a.Manifest, c.StringSlice("only")); err != nil {
			return nil, badInput("%w", err)
		}
	} else if c.IsSet("only") {
		return nil, badInput("give --profile or --only, not both")
	}
	profiles := slices.DeleteFunc(slices.Clone(a.Manifest.Profiles), func(p archive.Profile) bool { return !slices.Contains(ids, p.ID) })
	if len(profiles) == 0 {
		return nil, badInput("%s has no profile %q; `pqlab export %[1]s` lists them in its profile column", a.Dir, c.String("profile"))
	}
	return profiles, nil
}

func checkLadderSVG(path string) error {
	if path != "" && checkExportPath(path) != nil {
		return badInput("--svg %s cannot be written; name a regular file in a folder that exists, and not among an archive's records", path)
	}
	return nil
}

func saveLadderSVG(c *cli.Context, drawing *inspect.Drawing) error {
	path := c.String("svg")
	if path == "" || drawing == nil {
		return nil
	}
	if err := checkLadderSVG(path); err != nil {
		return err
	}
	return streamToFile(path, drawing.SVG)
}
