//go:build !linux

package child

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/pqlab/pqlab/internal/invoker"
)

// Run runs a command.
func Run(cmd *exec.Cmd) error { return cmd.Run() }

// AsUser does nothing: only an install needs it, and Lock refuses those.
func AsUser(*exec.Cmd, invoker.User) {}

// Lock fails, since a stack is of no use where the lab cannot run.
func Lock(context.Context, string, func()) (*os.File, error) {
	return nil, errors.New("stacks are installed only on Linux, where the lab runs")
}

// ArgvIn fails for the same reason.
func ArgvIn(string, []string) ([]string, error) {
	return nil, errors.New("this server runs only on Linux, where the lab runs")
}
