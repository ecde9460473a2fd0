//go:build !linux

package confine

import "os/exec"

// Account changes nothing here, where pqlab needs no privileges and no lab runs.
type Account struct{}

// Choose returns pqlab's own user.
func Choose(_, _ []string) (Account, error) { return Account{}, nil }

// IsRoot is false.
func (Account) IsRoot() bool { return false }

// Launch calls launch.
func (Account) Launch(cmd *exec.Cmd, launch func(*exec.Cmd) error) error { return launch(cmd) }

// Lend does nothing.
func (Account) Lend(...string) error { return nil }

// LendFolder does nothing.
func (Account) LendFolder(string) error { return nil }
