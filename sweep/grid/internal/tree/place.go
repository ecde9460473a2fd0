package tree

import (
	"fmt"
	"strconv"
)

// Error is a mistake in a grid or a flag.
type Error struct {
	// Source is the file or the flag, such as "--rtt".
	Source string
	// Line counts from 1, and is 0 for a flag or a file as a whole.
	Line int
	// Message is the cause, then the remedy.
	Message string
}

func (e *Error) Error() string {
	return Place{Source: e.Source, Line: e.Line}.String() + ": " + e.Message
}

// Place is where something was typed. The zero place is a default.
type Place struct {
	Source string
	Line   int
	Flag   bool
}

// FlagPlace is the flag --key.
func FlagPlace(key string) Place { return Place{Source: "--" + key, Flag: true} }

func (p Place) String() string {
	if p.Line == 0 {
		return p.Source
	}
	return p.Source + ":" + strconv.Itoa(p.Line)
}

// Errorf returns an *Error at p.
func (p Place) Errorf(format string, args ...any) error {
	return &Error{Source: p.Source, Line: p.Line, Message: fmt.Sprintf(format, args...)}
}

// Blame places an error about a key's value. A flag names its key already.
func (p Place) Blame(key string, err error) error {
	if p.Flag {
		return p.Errorf("%v", err)
	}
	return p.Errorf("%s: %v", key, err)
}
