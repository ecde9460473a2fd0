//go:build linux

package rig

import (
	"bytes"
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
	"github.com/pqlab/pqlab/lab/stack"
)

// CommandError says why a user's command cannot be started at all.
type CommandError struct{ Reason, Remedy string }

func (e *CommandError) Error() string { return e.Reason + "; " + e.Remedy }

// ownCommand is a user's command with its placeholders filled. Its folder stays
// root's, so the command cannot swap a file that pqlab goes on to use.
type ownCommand struct {
	supervised
	user     invoker.User
	endpoint stack.Endpoint
	// folder holds its files, and private is the one among them that {dir} names.
	folder, private         string
	keyLog, errors, reports *spool
}

// newOwnCommand prepares a command, which finds a stack's programs first.
func (r *Rig) newOwnCommand(argv []string, programs *stack.Stack) (_ *ownCommand, err error) {
	c := &ownCommand{user: invoker.Current(), endpoint: r.endpoint}
	defer func() {
		if err != nil {
			_ = c.close() // the first error is the one to report
		}
	}()
	if c.folder, err = os.MkdirTemp(r.dir, "own-"); err != nil {
		return nil, err
	}
	c.Dir, c.private = r.setup.CommandDir, filepath.Join(c.folder, "dir")
	// The user may pass through these, but not list them.
	for _, dir := range []string{r.setup.Scratch, r.dir, c.folder} {
		err = errors.Join(err, os.Chmod(dir, 0o711))
	}
	var errs [3]error
	c.keyLog, errs[0] = newSpool(filepath.Join(c.folder, "keys.log"))
	c.errors, errs[1] = newSpool(filepath.Join(c.folder, "errors"))
	c.reports, errs[2] = newSpool(filepath.Join(c.folder, "reports"))
	if err = errors.Join(err, errors.Join(errs[:]...)); err != nil {
		return nil, err
	}
	// A program may open its error output again, as /dev/stderr.
	if err = errors.Join(c.user.Own(c.keyLog.Name()), c.user.Own(c.errors.Name()), c.emptyPrivate()); err != nil {
		return nil, err
	}
	for _, argument := range argv {
		if argument, err = c.fill(argument, true); err != nil {
			return nil, err
		}
		c.Argv = append(c.Argv, argument)
	}
	path := searchPath(programs, c.user.Home)
	c.becomeUser(path)
	if c.Argv[0], err = findProgram(c.Argv[0], c.Dir, path); err != nil {
		return nil, err
	}
	return c, nil
}

// becomeUser sets the account and its whole environment. Little is passed on:
// a proxy, for one, is out of the lab's reach.
func (c *ownCommand) becomeUser(path []string) {
	c.Env = []string{"PATH=" + strings.Join(path, ":"), "HOME=" + c.user.Home, "LANG=C.UTF-8", "SSLKEYLOGFILE=" + c.keyLog.Name()}
	name, groups := c.user.Account()
	if name != "" {
		c.Env = append(c.Env, "USER="+name, "LOGNAME="+name)
	}
	if c.user.Sudo {
		c.User = &syscall.Credential{Uid: uint32(c.user.UID), Gid: uint32(c.user.GID), Groups: groups}
	}
}

// searchPath makes up for the folders that sudo takes out of PATH.
func searchPath(programs *stack.Stack, home string) (path []string) {
	for _, dir := range slices.Concat(programs.Abilities().ProgramDirs, filepath.SplitList(os.Getenv("PATH")),
		[]string{filepath.Join(home, ".local", "bin"), filepath.Join(home, "bin"), "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}) {
		if filepath.IsAbs(dir) && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	return path
}

func findProgram(name, dir string, path []string) (string, error) {
	first, _, spaced := strings.Cut(name, " ") // the rest may be arguments, which no archive is to hold
	if strings.Contains(name, "/") {
		found, err := exec.LookPath(within(dir, name))
		if err == nil {
			return found, nil
		} else if !spaced {
			return "", &CommandError{fmt.Sprintf("cannot run %s: %v", name, rootCause(err)), "give an executable's path, absolute or from the grid's folder"}
		}
	}
	for _, folder := range path {
		if found, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return found, nil
		}
	}
	if spaced {
		return "", &CommandError{fmt.Sprintf("there is no program %q", first+" ..."), "no shell splits a command, so list its arguments one by one"}
	}
	return "", &CommandError{fmt.Sprintf("there is no program %q on PATH", name), "install it, or give its full path"}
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
func (c *ownCommand) emptyPrivate() error {
	return errors.Join(os.RemoveAll(c.private), os.Mkdir(c.private, 0o700), c.user.Own(c.private))
}

func (c *ownCommand) command() stack.Command { return stack.Command{Argv: c.Argv, Env: c.Env} }

// outcome takes the supervisor's last report. It is zero if there was none.
func (c *ownCommand) outcome() (last outcome, err error) {
	reports, err := c.reports.take()
	for line := range bytes.Lines(reports) {
		err = errors.Join(err, json.Unmarshal(line, &last))
	}
	return last, err
}

var keyLogLine = regexp.MustCompile(`[A-Z][A-Z_0-9]+ [[:xdigit:]]{64} [[:xdigit:]]+\r?\n`)

// secrets takes the key log's entries. They are archived, so nothing else passes.
func (c *ownCommand) secrets() ([]byte, error) {
	if c == nil {
		return nil, nil
	}
	written, err := c.keyLog.take()
	return bytes.Join(keyLogLine.FindAll(written, -1), nil), err
}

func (c *ownCommand) close() error {
	if c == nil {
		return nil
	}
	return errors.Join(c.keyLog.close(), c.errors.close(), c.reports.close(), os.RemoveAll(c.folder))
}
