package confine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/internal/worker"
)

// spareID is a user and a group that Debian and systemd both leave unassigned.
// As nobody, an endpoint's keys would be open to whatever else runs as nobody.
const spareID = 65530

const trialJob = "read-files"

func init() { worker.Register(trialJob, tryReading) }

var chosen = struct {
	sync.Mutex
	accounts map[string]Account
}{accounts: map[string]Account{}}

// Choose finds, by trying, the least account that can read some programs. It
// lends that account some files and folders of pqlab's own.
//
// For root that is the spare user; or else whoever called sudo, for programs
// that only their owner may read; or else root without its capabilities.
func Choose(programs, lent []string) (Account, error) {
	if os.Geteuid() != 0 {
		return Account{}, nil
	}
	self, err := os.Executable()
	if err != nil {
		return Account{}, err
	}
	lent = slices.DeleteFunc(slices.Clone(lent), func(path string) bool { return path == "" })
	paths := slices.Concat([]string{self}, programs, lent)
	key := strings.Join(paths, "\x00")
	chosen.Lock()
	defer chosen.Unlock()
	if account, ok := chosen.accounts[key]; ok {
		return account, account.Lend(lent...)
	}
	candidates := []Account{{user: &syscall.Credential{Uid: spareID, Gid: spareID}, revealed: paths}}
	if caller := invoker.Current(); caller.Sudo {
		candidates = append(candidates, Account{user: &syscall.Credential{Uid: uint32(caller.UID), Gid: spareID, Groups: []uint32{uint32(caller.GID)}}, revealed: paths})
	}
	var account Account
	for _, candidate := range candidates {
		if err := candidate.try(paths, lent); err == nil {
			account = candidate
			break
		} else if !isRefusal(err) {
			return account, fmt.Errorf("choose who the endpoints run as: %w", err)
		}
	}
	chosen.accounts[key] = account
	return account, nil
}

func (a Account) try(paths, lent []string) error {
	argv, err := worker.Argv(trialJob, paths...)
	if err != nil {
		return err
	}
	if err := a.Lend(lent...); err != nil {
		return err
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return a.Launch(cmd, (*exec.Cmd).Run)
}

// isRefusal tells an account that will not do from a shortage, which must not
// leave the endpoints with more rights. An id that a user namespace lacks is EINVAL.
func isRefusal(err error) bool {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode() == 1
	}
	return errors.Is(err, os.ErrPermission) || errors.Is(err, syscall.EINVAL)
}

func tryReading(paths []string) error {
	const read, enter = 4, 1
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		right := uint32(read)
		if info.IsDir() {
			right = enter
		}
		if err := syscall.Access(path, right); err != nil {
			return err
		}
	}
	return nil
}
