//go:build !linux

package invoker

import (
	"errors"
	"io/fs"
)

// Only Linux has a lab, and only there can one thread take the caller's rights.
var errSudo = errors.New("pqlab needs no root on this system; run it without sudo")

func (User) walk(string, bool) (fs.FileInfo, string, error) { return nil, "", errSudo }

func (User) withOwnRights(func() error) error { return errSudo }

func (User) own(string) error { return errSudo }

func checkWritable(string) error { return errSudo }
