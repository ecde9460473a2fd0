package sweep

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/pqlab/pqlab/internal/stack"
	"github.com/pqlab/pqlab/sweep/internal/grid"
	"github.com/pqlab/pqlab/sweep/internal/rig"
)

// checkOwn refuses what a client command cannot be made to do, since the
// profile's columns would then say what did not happen.
func checkOwn(p *grid.Profile, setup rig.Setup) error {
	switch {
	case p.ClientCommand == nil:
	case underLoad(p):
		// A load tells requests apart by a source port, which a command chooses itself.
		return &obstacle{"a client_command makes one request at a time", "exclude workers and rate for it"}
	case p.Response > 0 && !strings.HasPrefix(setup.Stack.HTTPRequest(setup.Endpoint), "GET / "):
		return &obstacle{"s_server gives a client_command no response of a chosen size", "use the nginx or the go stack"}
	}
	return nil
}

// ownChain imports a user's chain and key. A fault in them ends the run.
func (f *preflight) ownChain(ctx context.Context, reader *stack.Stack, p *grid.Profile) (stack.Credentials, error) {
	return f.credentials.get(fmt.Sprintf("%s %q", reader.Name, p.Files), func() (stack.Credentials, error) {
		dir, err := os.MkdirTemp(f.scratch, "chain-")
		if err != nil {
			return stack.Credentials{}, err
		}
		credentials, err := reader.ImportCredentials(ctx, dir, p.Files.Chain, p.Files.Key, p.Files.Root)
		if err != nil {
			return credentials, cmp.Or[error](ctx.Err(), &InputError{Source: "tls " + p.TLS, Message: err.Error()})
		}
		if credentials.Root == "" && p.ClientCommand == nil {
			f.warn("%s is given with no root, so the server's certificate is not verified", p.Files.Chain)
		}
		return credentials, nil
	})
}

// describePair names a profile's two ends, for a message.
func describePair(p *grid.Profile) string {
	names, certificates := stacksOf(p), strings.Join(p.Chain, "+")
	if p.Files.Chain != "" {
		certificates = p.Files.Chain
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
	return pair
}

func hasCommand(setup rig.Setup) bool {
	return setup.ClientCommand != nil || setup.ServerCommand != nil
}

// warnOfCommands says how a trial request with a user's command fell short of one with pqlab's own ends.
func (f *preflight) warnOfCommands(pair string, setup rig.Setup, result *rig.Result) {
	if !f.warnedOfGuard {
		f.warnedOfGuard = true
		f.warn("the guard cannot see a command wait for a CPU, so take percentiles on a quiet machine")
	}
	c := result.Connection
	if c == nil || c.TLS == nil {
		return
	}
	if c.TLS.Group != setup.Endpoint.Group {
		f.warn("%s: the handshake used the group %q instead, and that is what is recorded", pair, c.TLS.Group)
	}
	if setup.ClientCommand == nil {
		return
	}
	if !c.TLS.Decrypted {
		f.warn("%s: no keys from {keylog} or SSLKEYLOGFILE opened the handshake, so encrypted messages, the first byte of the response among them, are inferred from order and size", pair)
	}
	if c.FirstByte == 0 && setup.Endpoint.Response != stack.NoRequest {
		f.warn("%s: the wire shows no response, so there is no time to first byte; use response: none for a handshake alone", pair)
	}
	if result.Forked {
		f.warn("%s: the client exits ahead of processes that it forked, which are ended after each request", pair)
	}
}

func (f *preflight) warn(format string, args ...any) {
	fmt.Fprintf(f.log, "warning: "+format+"\n", args...)
}

// quoteErrors gives the end of each side's error output, unless the fault already holds it all.
func quoteErrors(fault string, client, server []byte) string {
	const mostLines, longest = 8, 300
	var quoted string
	for side, output := range [][]byte{client, server} {
		lines := slices.DeleteFunc(bytes.Split(output, []byte("\n")), func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 })
		if len(lines) == 1 && strings.Contains(fault, string(bytes.TrimSpace(lines[0]))) {
			continue
		}
		lead := ". The " + []string{"client", "server"}[side] + " wrote: "
		for _, line := range lines[max(len(lines)-mostLines, 0):] {
			printable := strings.FieldsFunc(string(line[:min(len(line), longest)]), func(r rune) bool { return !unicode.IsPrint(r) })
			quoted, lead = quoted+lead+strings.Join(printable, " "), " | "
		}
	}
	return quoted
}
