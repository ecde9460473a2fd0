//go:build linux

// Package command runs a user's own program as a client or a server. It takes the
// place of one end of a stack, which still issues the chain and gives the other end.
package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// Command is a user's command with its placeholders filled. Its folder stays
// root's, so the command cannot swap a file that pqlab goes on to use.
type Command struct {
	supervised
	user invoker.User
	end  endpoint.Config
	// folder holds its files, and private is the one among them that {dir} names.
	folder, private string
	// files are written there before each run, by name.
	files           map[string]string
	input           string
	keyLog, reports *spool.File
	// Errors takes its error output.
	Errors *spool.File
}

// Place is where a command runs.
type Place struct {
	// Dir is its working directory. Its files go in a new folder in Scratch, which its user must be able to reach.
	Dir, Scratch string
	// ProgramDirs are searched ahead of PATH.
	ProgramDirs []string
	// Groups is what {group} becomes, if that end has a list.
	Groups []string
	// Extras are those of a ready-made client.
	Extras ready.Extras
}

// New prepares a command for one end of a connection.
func New(argv []string, end endpoint.Config, place Place) (_ *Command, err error) {
	c := &Command{user: invoker.Current(), end: end}
	if len(place.Groups) > 0 && place.Groups[0] != endpoint.DefaultOffer {
		c.end.Group = strings.Join(place.Groups, ":")
	}
	defer func() {
		if err != nil {
			_ = c.Close() // the first error is the one to report
		}
	}()
	if c.folder, err = os.MkdirTemp(place.Scratch, "own-"); err != nil {
		return nil, err
	}
	c.Dir, c.private = place.Dir, filepath.Join(c.folder, "dir")
	var errs [3]error
	c.keyLog, errs[0] = spool.New(filepath.Join(c.folder, "keys.log"))
	c.Errors, errs[1] = spool.New(filepath.Join(c.folder, "errors"))
	c.reports, errs[2] = spool.New(filepath.Join(c.folder, "reports"))
	if err = errors.Join(os.Chmod(c.folder, 0o711), errors.Join(errs[:]...)); err != nil {
		return nil, err
	}
	// A program may open its error output again, as /dev/stderr.
	if err = errors.Join(c.user.Own(c.keyLog.Name()), c.user.Own(c.Errors.Name()), c.emptyPrivate()); err != nil {
		return nil, err
	}
	for _, argument := range argv {
		if argument, err = c.fill(argument, true); err != nil {
			return nil, err
		}
		c.Argv = append(c.Argv, argument)
	}
	path := child.SearchPath(place.ProgramDirs, c.user.Home)
	c.becomeUser(path)
	if err = c.addExtras(place.Extras); err != nil {
		return nil, err
	}
	if c.Argv[0], err = findProgram(c.Argv[0], c.Dir, path); err != nil {
		return nil, err
	}
	return c, nil
}

// becomeUser sets the account and its whole environment. Little is passed on:
// a proxy, for one, is out of the lab's reach.
func (c *Command) becomeUser(path []string) {
	c.Env = []string{"PATH=" + strings.Join(path, ":"), "HOME=" + c.user.Home, "LANG=C.UTF-8", "SSLKEYLOGFILE=" + c.keyLog.Name()}
	name, groups := c.user.Account()
	if name != "" {
		c.Env = append(c.Env, "USER="+name, "LOGNAME="+name)
	}
	if c.user.Sudo {
		c.User = &syscall.Credential{Uid: uint32(c.user.UID), Gid: uint32(c.user.GID), Groups: groups}
	}
}

func (c *Command) addExtras(extras ready.Extras) error {
	if extras.Env == nil && extras.Files == nil && extras.Input == "" {
		return nil
	}
	exceptions, failure := c.exceptions()
	fill := func(text string) string {
		filled, err := c.fill(text, false)
		failure = cmp.Or(failure, err)
		return filled
	}
	c.input, c.files = fill(extras.Input), map[string]string{}
	for _, variable := range extras.Env {
		c.Env = append(c.Env, fill(variable))
	}
	for name, text := range extras.Files {
		c.files[name] = fill(exceptions.Replace(text))
	}
	return failure
}

func findProgram(name, dir string, path []string) (string, error) {
	first, _, spaced := strings.Cut(name, " ") // the rest may be arguments, which no archive is to hold
	if strings.Contains(name, "/") {
		found, err := exec.LookPath(within(dir, name))
		if err == nil {
			return found, nil
		} else if !spaced {
			return "", &endpoint.UnsupportedError{Reason: fmt.Sprintf("cannot run %s: %v", name, rootCause(err)), Remedy: "give an executable's path, absolute or from the grid's folder"}
		}
	}
	for _, folder := range path {
		if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return found, nil
		}
	}
	if spaced {
		return "", &endpoint.UnsupportedError{Reason: fmt.Sprintf("there is no program %q", first+" ..."), Remedy: "no shell splits a command, so list its arguments one by one"}
	}
	return "", &endpoint.UnsupportedError{Reason: fmt.Sprintf("there is no program %q on PATH", name), Remedy: "install it, or give its full path"}
}

// rootCause leaves out the absolute paths that an error is wrapped in.
func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// emptyPrivate leaves a run nothing of the last, such as a cache or a ticket.
func (c *Command) emptyPrivate() error {
	err := cmp.Or(os.RemoveAll(c.private), os.Mkdir(c.private, 0o700))
	for name, text := range c.files {
		path := filepath.Join(c.private, name)
		err = cmp.Or(err, os.WriteFile(path, []byte(text), 0o600), c.user.Own(path))
	}
	// Only now may the user put a link there.
	return cmp.Or(err, c.user.Own(c.private))
}

// Line is what is run, for the record.
func (c *Command) Line() endpoint.Command { return endpoint.Command{Argv: c.Argv, Env: c.Env} }

// Outcome takes the supervisor's last report. It is zero if there was none.
func (c *Command) Outcome() (last Outcome, err error) {
	reports, err := c.reports.Take()
	for line := range bytes.Lines(reports) {
		err = errors.Join(err, json.Unmarshal(line, &last))
	}
	return last, err
}

var keyLogLine = regexp.MustCompile(`[A-Z][A-Z_0-9]+ [[:xdigit:]]{64} [[:xdigit:]]+\r?\n`)

// Secrets takes the key log's entries. They are archived, so nothing else passes.
func (c *Command) Secrets() ([]byte, error) {
	written, err := c.keyLog.Take()
	return bytes.Join(keyLogLine.FindAll(written, -1), nil), err
}

// Close removes its files.
func (c *Command) Close() error {
	return errors.Join(c.keyLog.Close(), c.Errors.Close(), c.reports.Close(), os.RemoveAll(c.folder))
}

// Gist prefers the last line that the program signed, as in "curl: (60) ...".
func (c *Command) Gist(output []byte) string {
	signature := []byte(filepath.Base(c.Argv[0]) + ": ")
	for _, line := range slices.Backward(slices.Collect(bytes.Lines(output))) {
		if bytes.HasPrefix(line, signature) {
			return spool.Gist(line)
		}
	}
	return spool.Gist(output)
}
