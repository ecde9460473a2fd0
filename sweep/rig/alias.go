//go:build linux

package rig

import (
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/spool"
)

// CommandError is temporary.
type CommandError = endpoint.UnsupportedError

// CheckRoom is temporary.
var CheckRoom = spool.CheckRoom
