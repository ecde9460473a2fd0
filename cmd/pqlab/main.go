// Command pqlab shows what post-quantum TLS costs on a bad network, and why.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/urfave/cli/v2"
)

// Exit codes, which users script against.
const (
	exitFailed      = 1
	exitBadInput    = 2
	exitGate        = 3
	exitInterrupted = 130
)

// errGate says that a grid's limits were not all met.
var errGate = errors.New("the gate did not pass")

// commands holds every command. Each file adds its own, so that a platform
// without namespaces simply has fewer.
var commands []func() *cli.Command

// inputError marks an error as the user's to correct: bad usage or bad input.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error {
	return inputError{fmt.Errorf(format, args...)}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second Ctrl-C ends the process at once. Without root the first comes twice:
	// from the terminal, and from the pqlab that started this one.
	context.AfterFunc(ctx, func() { time.AfterFunc(300*time.Millisecond, stop) })
	os.Exit(run(ctx, os.Args, os.Stdin, os.Stdout, os.Stderr))
}

func newApp() *cli.App {
	app := &cli.App{
		Name:  "pqlab",
		Usage: "show what post-quantum TLS costs on a bad network, and why",
		Description: "pqlab runs real TLS clients and servers over a link with a set round-trip time, loss and MTU,\n" +
			"captures every packet, and names the cause of each wait. Measuring needs Linux.\n" +
			"Flags may come before or after file arguments. Each command has its own --help.\n\n" +
			"Examples:\n   pqlab stack install openssl-3.5.0\n" +
			"   sudo pqlab sweep --grid demo.yaml\n" +
			"   pqlab report results/demo",
		Version:                   version(),
		DisableSliceFlagSeparator: true,
		OnUsageError:              usageError,
		Action:                    needCommand,
		ExitErrHandler:            func(*cli.Context, error) {},
	}
	for _, build := range commands {
		app.Commands = append(app.Commands, build())
	}
	slices.SortFunc(app.Commands, func(a, b *cli.Command) int { return strings.Compare(a.Name, b.Name) })
	guardUsage(app.Commands)
	return app
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	app := newApp()
	stderr = &safeOutput{raw: stderr}
	app.Reader, app.Writer, app.ErrWriter = stdin, &safeOutput{raw: stdout}, stderr
	// A half-typed line never reaches the parser, so completing cannot run a command.
	if len(args) > 2 && args[1] == completeRequest {
		complete(app, args[2:]).write(stdout)
		return 0
	}

	args, err := flagsFirst(app.Commands, args)
	if err == nil {
		err = app.RunContext(ctx, args)
	}
	if err == nil {
		return 0
	}
	if ctx.Err() != nil {
		fmt.Fprintln(stderr, "pqlab: interrupted")
		return exitInterrupted
	}
	fmt.Fprintln(stderr, "pqlab:", err)
	if errors.As(err, new(inputError)) {
		return exitBadInput
	}
	if errors.Is(err, errGate) {
		return exitGate
	}
	return exitFailed
}
