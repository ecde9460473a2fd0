package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
	"github.com/pqlab/pqlab/lab/stack"
)

// TestDocsCommandsAndGrids has a subtest for each page, and within it for each line. docs_test.go states the rules.
func TestDocsCommandsAndGrids(t *testing.T) {
	results := &docArchive{dir: t.TempDir()}
	// The slow commands wait on their links, so pages need not keep to -parallel.
	var pages sync.WaitGroup
	for _, page := range readDocs(t) {
		pages.Go(func() {
			t.Run(page.name, func(t *testing.T) {
				folder := &docFolder{dir: t.TempDir(), page: page, results: results, savedGrids: map[string]bool{}}
				for _, grid := range page.grids {
					t.Run(fmt.Sprint("grid:", grid.line), func(t *testing.T) { folder.planGrid(t, grid) })
				}
				for _, command := range page.commands {
					t.Run(fmt.Sprint("line:", command.line), func(t *testing.T) { folder.followLine(t, command) })
				}
			})
		})
	}
	pages.Wait()
}

func TestDocsSentencesNameWhatExists(t *testing.T) {
	for _, page := range readDocs(t) {
		for _, span := range page.spans {
			if err := checkDocSpan(t, span.text); err != nil {
				t.Errorf("%s:%d: `%s`: %v", page.name, span.line, span.text, err)
			}
		}
	}
}

func checkDocSpan(t *testing.T, text string) error {
	words := unwrapped(strings.Fields(text))
	if len(words) == 0 || strings.HasPrefix(text, "-") {
		return nil
	}
	switch program := words[0]; {
	case strings.HasPrefix(text, "pqlab worker:"): // no command, but how pqlab starts its helpers
	case program == "pqlab" || program == "bin/pqlab":
		if len(words) > 2 && strings.HasPrefix(words[len(words)-1], "--") {
			words = append(words, "1") // a sentence may name a flag without its value
		}
		calls, err := shellCalls(strings.Join(words, " "))
		if err != nil {
			return err
		}
		_, err = parseDocCall(t, calls[0].words[1:])
		return err
	case checkoutFile.MatchString(program) && len(words) == 1:
		if !inCheckout(program) {
			return os.ErrNotExist
		}
	case program == "make" || checkoutFile.MatchString(program):
		return checkOtherProgram(words)
	}
	return nil
}

// docCall is a call of pqlab, taken apart.
type docCall struct {
	// command is one or two words, such as "archive verify".
	command         string
	flags, operands []string
}

// docParser keeps pages apart, since the parser's help flag is one global.
var docParser sync.Mutex

// parseDocCall has the real parser accept the command and its flags, and runs nothing.
func parseDocCall(t *testing.T, args []string) (call docCall, err error) {
	if args, err = flagsFirst(newApp().Commands, append([]string{"pqlab"}, args...)); err != nil {
		return call, err
	}
	if at := slices.Index(args, "--"); at >= 0 {
		args, call.operands = args[:at], slices.Clone(args[at+1:])
	}
	var output bytes.Buffer
	docParser.Lock()
	code := run(t.Context(), append(slices.Clone(args), "--help"), nil, &output, &output)
	docParser.Unlock()
	if code != 0 {
		return call, fmt.Errorf("%s", bytes.TrimSpace(output.Bytes()))
	}
	for _, arg := range args[1:] {
		switch name, value, joined := strings.Cut(arg, "="); {
		case strings.HasPrefix(arg, "--") && joined && name != "--ladder":
			call.flags = append(call.flags, name, value)
		case strings.HasPrefix(arg, "-") || call.flags != nil:
			call.flags = append(call.flags, arg)
		default:
			call.command = strings.TrimSpace(call.command + " " + arg)
		}
	}
	return call, nil
}

// value returns a flag's first value, or "".
func (c docCall) value(flag string) string {
	if at := slices.Index(c.flags, flag); at >= 0 && at+1 < len(c.flags) {
		return c.flags[at+1]
	}
	return ""
}

// with adds flags, which win over earlier ones.
func (c docCall) with(flags ...string) []string {
	return slices.Concat(strings.Fields(c.command), c.flags, flags, c.operands)
}

// docFolder is where one page's commands run.
type docFolder struct {
	dir     string
	page    *docPage
	results *docArchive
	// savedGrids are the files that stand for one of the page's grids.
	savedGrids map[string]bool
}

func (f *docFolder) planGrid(t *testing.T, grid docText) {
	file := f.page.name
	if filepath.Ext(file) == ".md" {
		file = fmt.Sprintf("line-%d.yaml", grid.line)
		f.saveGrid(t, file, grid.text)
	} else {
		f.copyFromCheckout(t, file)
	}
	if plan := f.succeed(t, "sweep", "--grid", file, "--dry-run"); !bytes.Contains(plan, []byte(" profile")) {
		t.Errorf("there is no plan in %q", plan)
	}
}

func (f *docFolder) followLine(t *testing.T, line docText) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s:%d: %s\n%v", f.page.name, line.line, line.text, err)
		}
	}
	calls, err := shellCalls(line.text)
	check(err)
	for _, shell := range calls {
		words := unwrapped(shell.words)
		args, isPqlab := pqlabArguments(words)
		if len(words) > 0 && (!isPqlab || len(args) < len(words)-1) {
			check(checkOtherProgram(words[:len(words)-len(args)]))
		}
		if !isPqlab {
			continue
		}
		args, err = expandDocVariables(args)
		check(err)
		call, err := parseDocCall(t, args)
		check(err)
		f.provideFor(t, &call, line.line)
		if output := f.exercise(t, call); shell.saveAs != "" {
			f.write(t, insideFolder(shell.saveAs), output)
		}
	}
}

// exercise takes a call as far as is cheap, and returns its standard output.
func (f *docFolder) exercise(t *testing.T, call docCall) []byte {
	switch {
	case call.command == "stack install" || call.command == "stack add":
		for _, name := range call.operands {
			if _, err := stack.CanonicalName(name); err != nil {
				t.Error(err)
			}
		}
		return nil
	case call.command == "client install":
		for _, name := range call.operands {
			if ready.Named(name) == nil {
				t.Errorf("there is no client %s", name)
			}
		}
		return nil
	case slices.Contains(call.flags, "--help"):
	case call.command == "sweep":
		return f.succeed(t, call.with("--dry-run")...)
	case call.command == "run":
		// The cut could hide a bad --requests, and the tests have neither netem nor other stacks.
		f.stopBeforeTheLab(t, call)
		if !slices.Contains([]string{"", "go", "openssl-3.5.0"}, call.value("--stack")) || call.value("--link") == "netem" || call.value("--layout") == "direct" {
			return nil
		}
		stacktest.OpenSSL(t)
		return f.succeed(t, call.with("--requests", "1")...)
	case call.command == "cliff" || call.command == "check" || call.command == "lossmap" && len(call.operands) == 0:
		f.stopBeforeTheLab(t, call)
		return nil
	case call.command == "doctor":
		need.Root(t)
		cmd := f.pqlab(t, call.with()...)
		cmd.Env = append(cmd.Env, "PQLAB_HOME="+t.TempDir()) // each stack adds seconds
		return outputOfSuccess(t, cmd)
	}
	return f.succeed(t, call.with()...)
}

// stopBeforeTheLab runs a call that measures, with no temporary folder to make its keys in.
// pqlab asks for that folder once it has checked every value and made its plan.
func (f *docFolder) stopBeforeTheLab(t *testing.T, call docCall) {
	need.Root(t)
	const absent = "no-temporary-folder"
	cmd := f.pqlab(t, call.with()...)
	cmd.Env = append(cmd.Env, "TMPDIR="+filepath.Join(f.dir, absent))
	if output, err := cmd.CombinedOutput(); !slices.Contains([]int{exitFailed, exitGate}, cmd.ProcessState.ExitCode()) || !bytes.Contains(output, []byte(absent)) {
		t.Fatalf("%s did not get as far as its lab: %v\n%s", cmd, err, output)
	}
}

func (f *docFolder) succeed(t *testing.T, args ...string) []byte {
	return outputOfSuccess(t, f.pqlab(t, args...))
}

// outputOfSuccess wants exit code 0, and something said or written.
func outputOfSuccess(t *testing.T, cmd *exec.Cmd) []byte {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	if slices.Contains(cmd.Args, "-") {
		cmd.Stdin = bytes.NewReader(readDocFixture(t, docCapture))
	}
	stdout, err := cmd.Output()
	if err != nil || len(stdout)+stderr.Len() == 0 && !slices.Contains(cmd.Args, "--out") {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

func (f *docFolder) pqlab(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "pqlab", args...)
	// With such a conda client, a missing stack is an error and never a download.
	cmd.Dir, cmd.Env = f.dir, append(os.Environ(), "MAMBA_EXE="+need.Tool(t, "false"))
	for name, value := range docVariables {
		if name != "PWD" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}
