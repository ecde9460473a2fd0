// Package worker lets the running binary start a copy of itself to do one job,
// such as forwarding frames or acting as a TLS endpoint.
package worker

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

const (
	prefix = "worker:"
	// standby follows the settings of a job that is to wait for others in their place.
	standby = "standby"
)

// Register names a job. Call it from an init function: if this process was
// started for that job, Register runs it and exits. That way any binary that
// links the job's package, a test included, can serve it.
func Register(name string, run func(args []string) error) {
	if len(os.Args) < 2 || os.Args[1] != prefix+name {
		return
	}
	if err := run(os.Args[2:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Argv is the command line that runs a registered job.
func Argv(name string, args ...string) ([]string, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find pqlab's own executable: %w", err)
	}
	return append([]string{executable, prefix + name}, args...), nil
}

// RegisterWith is Register for a job whose settings travel as one JSON argument.
func RegisterWith[Settings any](name string, run func(Settings) error) {
	Register(name, func(args []string) error {
		var settings Settings
		if len(args) == 2 && args[1] == standby {
			cue := os.NewFile(3, "cue")
			_, _ = cue.WriteString("\n") // a failed write shows as a failed read
			// A message must be read at once, or its rest is lost.
			if err := json.NewDecoder(bufio.NewReaderSize(cue, 64<<10)).Decode(&settings); err != nil {
				return err
			}
			return run(settings)
		}
		if len(args) != 1 {
			return errors.New("expected the settings as one JSON argument")
		}
		if err := json.Unmarshal([]byte(args[0]), &settings); err != nil {
			return err
		}
		return run(settings)
	})
}

// ArgvWith is the command line that runs a job of RegisterWith.
func ArgvWith(name string, settings any) ([]string, error) {
	data, err := json.Marshal(settings)
	if err != nil {
		return nil, err
	}
	return Argv(name, string(data))
}
