package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"
)

func init() { commands = append(commands, manualCommand) }

// manualCommand is for the build, which installs what it prints.
func manualCommand() *cli.Command {
	return &cli.Command{
		Name:        "manual",
		Hidden:      true,
		Usage:       "print the man page, as roff",
		Description: "Example:\n   pqlab manual | man -l -",
		Action: func(c *cli.Context) error {
			_, err := io.WriteString(c.App.Writer, manual(newApp()))
			return err
		},
	}
}

// These are the man page's sections that no command's help holds: a term and its meaning.
var (
	manualExitCodes = [][2]string{
		{"0", "Done."},
		{strconv.Itoa(exitFailed), "The run failed, or an archive is damaged."},
		{strconv.Itoa(exitBadInput), "Bad usage or bad input."},
		{strconv.Itoa(exitGate), "A limit under the grid's expect key was not met."},
		{strconv.Itoa(exitInterrupted), "Interrupted. The same sweep command resumes."},
	}
	manualEnvironment = [][2]string{
		{"PQLAB_HOME", "The folder that holds installed stacks. sudo drops it unless given --preserve-env=PQLAB_HOME."},
		{"XDG_DATA_HOME", "Without PQLAB_HOME, stacks go in its pqlab folder, unless ~/.local/share/pqlab exists."},
		{"MAMBA_EXE, CONDA_EXE", "The micromamba, mamba or conda that installs stacks, ahead of any on PATH."},
		{"TMPDIR", "Where a run keeps its keys, in a private folder that is removed afterwards."},
		{"SUDO_UID, SUDO_GID", "Set by sudo. Results and stacks belong to this user."},
		{"SLURM_ARRAY_TASK_ID, JOB_COMPLETION_INDEX", "The shard for --shard auto, under Slurm and under Kubernetes."},
	}
	manualFiles = [][2]string{
		{"results/NAME/", "The archive of the grid NAME, unless --out says otherwise."},
		{"~/.local/share/pqlab/", "Installed and registered stacks."},
		{"/usr/share/doc/pqlab/", "The full manual, examples and third-party notices. A tarball has them in share/doc/pqlab, and a clone has the first two in docs and examples."},
	}
)

// manual is pqlab(1), made from the same definitions as --help.
func manual(app *cli.App) string {
	var page roff
	var date string
	if committed := builtFrom().committed; !committed.IsZero() {
		date = committed.Format(time.DateOnly)
	}
	fmt.Fprintf(&page, ".TH PQLAB 1 %q pqlab \"User Commands\"\n.nh\n.ad l\n", date)
	page.line(".SH ", "NAME")
	page.line("", app.Name+" - "+app.Usage)
	page.line(".SH ", "SYNOPSIS")
	page.line(".B ", app.Name)
	page.line("", "COMMAND [FLAG]... [ARGUMENT]...")
	page.line(".SH ", "DESCRIPTION")
	page.description(app.Description)
	page.line(".SH ", "OPTIONS")
	page.flags([]cli.Flag{cli.HelpFlag, cli.VersionFlag})
	page.line(".SH ", "COMMANDS")
	page.commands(app.Name, app.VisibleCommands())
	page.section("EXIT STATUS", manualExitCodes)
	page.section("ENVIRONMENT", manualEnvironment)
	page.section("FILES", manualFiles)
	page.line(".SH ", "VERSION")
	page.line("", app.Version)
	return page.String()
}

// roff is a man page being written.
type roff struct{ strings.Builder }

// line writes text after a macro, or none, so that it prints as typed and can be pasted into a shell.
func (r *roff) line(macro, text string) {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`).Replace(text)
	if strings.HasPrefix(text, ".") {
		text = `\&` + text
	}
	fmt.Fprintln(r, macro+text)
}

func (r *roff) commands(parent string, commands []*cli.Command) {
	for _, command := range commands {
		name := parent + " " + command.Name
		r.line(".SS ", strings.TrimSpace(name+" "+command.ArgsUsage))
		r.line("", strings.ToUpper(command.Usage[:1])+command.Usage[1:]+".")
		r.description(command.Description)
		r.flags(command.VisibleFlags())
		r.commands(name, command.VisibleCommands())
	}
}

// description fills paragraphs, but keeps indented lines, the examples, as they are.
func (r *roff) description(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		// A paragraph break straight after a section's heading is an error to some formatters.
		if !strings.HasSuffix(r.String(), ".SH DESCRIPTION\n") {
			fmt.Fprintln(r, ".PP")
		}
		for line := range strings.SplitSeq(paragraph, "\n") {
			if !strings.HasPrefix(line, " ") {
				r.line("", line)
				continue
			}
			// An example that is too long for the terminal wraps under itself.
			fmt.Fprintln(r, ".RS 6\n.ti -4")
			r.line("", strings.TrimSpace(line))
			fmt.Fprintln(r, ".RE")
		}
	}
}

func (r *roff) flags(flags []cli.Flag) {
	for _, flag := range flags {
		form, meaning := flagHelp(flag)
		if once, _, repeats := strings.Cut(form, " [ "); repeats {
			form, meaning = once, meaning+"; may be repeated"
		}
		r.term(form, meaning)
	}
}

func (r *roff) section(title string, terms [][2]string) {
	r.line(".SH ", title)
	for _, term := range terms {
		r.term(term[0], term[1])
	}
}

func (r *roff) term(name, meaning string) {
	r.line(".TP\n.B ", name)
	r.line("", meaning)
}
