package preflight

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// checkOwn refuses what a client command cannot be made to do, since the
// profile's columns would then say what did not happen.
func checkOwn(p *grid.Profile, setup rig.Setup) error {
	switch {
	case p.ClientCommand == nil:
	case engine.UnderLoad(p):
		// A load tells requests apart by a source port, which a command chooses itself.
		return endpoint.Unsupported("a client_command makes one request at a time", "exclude workers and rate for it")
	case p.Response > 0 && setup.Stack.Abilities().PayloadPath != "":
		return endpoint.Unsupported("s_server gives a client_command no response of a chosen size", "use the nginx or the go stack")
	}
	return nil
}

// prepareReady finds a ready-made client. Browsers are slow to start, so it makes one
// trial request for all its profiles, and the stack's own client proves each server.
func (f *Checks) prepareReady(ctx context.Context, p *grid.Profile, setup *rig.Setup) (err error) {
	if setup.Ready, err = f.clients.get(p.Ready.Name, func() (*stack.FoundClient, error) { return stack.FindClient(ctx, p.Ready) }); err != nil {
		return err
	}
	plain := *p
	plain.Ready, plain.ClientCommand, plain.Client = nil, nil, "s_client"
	if setup.ClientCommand, err = setup.Ready.Argv(p.OverQUIC()); err == nil {
		_, err = f.Prepare(ctx, &plain)
	}
	if err == nil {
		_, err = f.proofs.get(fmt.Sprint(p.Ready.Name, p.Transport, setup.Endpoint.Credentials.Root == ""), func() (struct{}, error) { return struct{}{}, f.prove(ctx, describePair(p), *setup) })
	}
	return err
}

// describePair names a profile's two ends, for a message.
func describePair(p *grid.Profile) string {
	names, certificates := stacksOf(p), strings.Join(p.Chain, "+")
	if p.Files.Chain != "" {
		certificates = filepath.Base(p.Files.Chain)
	}
	if p.Reissue != nil {
		certificates += " as " + strings.Join(p.Reissue, "+")
	}
	if p.ServerCommand != nil {
		names[0] = "server_command " + p.ServerCommandName
	}
	if p.ClientCommand != nil {
		names[1] = "client_command " + p.ClientCommandName
	}
	pair := fmt.Sprintf("%s with %s and %s", names[0], p.Group, certificates)
	if names[1] != names[0] {
		pair += " against " + names[1]
	}
	if p.OverQUIC() {
		pair += " over QUIC"
	}
	return pair
}

func hasCommand(setup rig.Setup) bool {
	return setup.ClientCommand != nil || setup.ServerCommand != nil
}

// warnOfTrial says how a trial request between different programs fell short of one within a stack.
func (f *Checks) warnOfTrial(pair string, setup rig.Setup, result *rig.Result) {
	if hasCommand(setup) && !f.warnedOfGuard {
		f.warnedOfGuard = true
		f.warn("the guard cannot see a command wait for a CPU, so take percentiles on a quiet machine")
	}
	record, c := &result.Record, result.Connection
	if !record.OK {
		f.warn("%s: a request fails even over a perfect link, and such failures are recorded: %s%s",
			pair, cmp.Or(record.Diagnosis, record.Error), quoteErrors(result.ClientErrors, result.ServerErrors))
		return
	}
	if record.Unconfirmed != "" {
		f.warn("%s: the packets do not show the %s that was asked for; what they show is recorded", pair, record.Unconfirmed)
	}
	if setup.ClientCommand == nil {
		return
	}
	if !c.TLS.Decrypted {
		f.warn("%s: no keys from {keylog} or SSLKEYLOGFILE opened the handshake, so encrypted messages, the first byte of the response among them, are inferred from order and size", pair)
	}
	if setup.Endpoint.Response != endpoint.NoRequest {
		if !record.Status.Known {
			f.warn("%s: the packets show no HTTP status, so an HTTP error fails a request only if the client exits with an error, as curl --fail does", pair)
		}
		if c.FirstByte == 0 {
			f.warn("%s: the packets do not tell where the response starts, so there is no time to first byte", pair)
		}
	}
	if result.Forked {
		f.warn("%s: the client exits ahead of processes that it forked, which are ended after each request", pair)
	}
}

func (f *Checks) warn(format string, args ...any) {
	fmt.Fprintf(f.log, "warning: "+format+"\n", args...)
}

// quoteErrors gives the end of each side's error output. It is for the terminal
// alone, since a command may echo its arguments and its headers.
func quoteErrors(client, server []byte) string {
	const mostLines, longest = 8, 300
	var quoted string
	for side, output := range [][]byte{client, server} {
		lines := slices.DeleteFunc(bytes.Split(output, []byte("\n")), func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
		lead := ". The " + []string{"client", "server"}[side] + " wrote: "
		for _, line := range lines[max(len(lines)-mostLines, 0):] {
			printable := strings.FieldsFunc(string(line[:min(len(line), longest)]), func(r rune) bool { return !unicode.IsPrint(r) })
			quoted, lead = quoted+lead+strings.Join(printable, " "), " | "
		}
	}
	return quoted
}
