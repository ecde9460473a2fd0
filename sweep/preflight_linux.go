package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// obstacle is why this machine cannot run a profile. It makes a gap, not a failure.
type obstacle struct{ reason, remedy string }

func (o *obstacle) Error() string { return o.reason + "; " + o.remedy }

// asObstacle tells an error that only rules a profile out from one that ends the run.
func asObstacle(err error) (*obstacle, bool) {
	if missing, ok := errors.AsType[*stack.MissingError](err); ok {
		return &obstacle{"stack " + missing.Name + ": " + missing.Reason, missing.Remedy}, true
	}
	if unsupported, ok := errors.AsType[*stack.UnsupportedError](err); ok {
		return &obstacle{unsupported.Reason, unsupported.Remedy}, true
	}
	if command, ok := errors.AsType[*rig.CommandError](err); ok {
		return &obstacle{command.Reason, command.Remedy}, true
	}
	return errors.AsType[*obstacle](err)
}

// memo keeps the outcome of work that many profiles share.
type memo[T any] map[string]struct {
	value T
	err   error
}

func (m memo[T]) get(key string, work func() (T, error)) (T, error) {
	outcome, done := m[key]
	if !done {
		outcome.value, outcome.err = work()
		m[key] = outcome
	}
	return outcome.value, outcome.err
}

// preflight gets profiles ready to run, and proves that they can.
type preflight struct {
	scratch string
	log     io.Writer
	// gridDir is where a user's commands run.
	gridDir                    string
	keepSecrets, warnedOfGuard bool
	// accounts words who endpoints have run as.
	accounts []string
	// trace, if set, is given each trial request that fails.
	trace func(Trace)

	// Workers run at real-time priority or not, so isolated profiles have their own.
	isolatedClients, otherClients persistent.Pool
	anyClient                     bool

	stacks      memo[*stack.Stack]
	credentials memo[stack.Credentials]
	proofs      memo[struct{}]
	// certificateCommands and tcpSettings are noted for the provenance.
	certificateCommands [][]string
	tcpSettings         map[string]string
}

func newPreflight(scratch string, log io.Writer) *preflight {
	return &preflight{
		scratch: scratch, log: log,
		stacks: memo[*stack.Stack]{}, credentials: memo[stack.Credentials]{}, proofs: memo[struct{}]{},
	}
}

// prepareAll returns a set-up for each profile that can run, by ID, and the rest as gaps.
func (f *preflight) prepareAll(ctx context.Context, profiles []grid.Profile, timeout time.Duration) (map[string]rig.Setup, []archive.Gap, error) {
	setups := map[string]rig.Setup{}
	gaps, err := findGaps(profiles, func(p *grid.Profile) error {
		setup, err := f.prepare(ctx, p, timeout)
		if err != nil && f.anyClient {
			spawning := *p
			spawning.Client = "s_client"
			setup, err = f.prepare(ctx, &spawning, timeout)
		}
		if setup.AskAsBrowser = p.ServerCommand != nil; err == nil {
			setups[p.ID] = setup
		}
		return err
	})
	return setups, gaps, errors.Join(err, ctx.Err())
}

// findGaps groups the profiles that fail a check by their obstacle.
func findGaps(profiles []grid.Profile, check func(*grid.Profile) error) ([]archive.Gap, error) {
	var gaps []archive.Gap
	for i := range profiles {
		err := check(&profiles[i])
		if err == nil {
			continue
		}
		blocked, ok := asObstacle(err)
		if !ok {
			return nil, err
		}
		at := slices.IndexFunc(gaps, func(g archive.Gap) bool { return g.Reason == blocked.reason })
		if at < 0 {
			at, gaps = len(gaps), append(gaps, archive.Gap{Reason: blocked.reason, Remedy: blocked.remedy})
		}
		gaps[at].Profiles = append(gaps[at].Profiles, profiles[i].ID)
	}
	return gaps, nil
}

// evidentGaps finds the gaps that show without installing or running anything.
func evidentGaps(profiles []grid.Profile) ([]archive.Gap, error) {
	found := memo[*stack.Stack]{}
	return findGaps(profiles, func(p *grid.Profile) error {
		for _, name := range stacksOf(p) {
			if _, err := found.get(name, func() (*stack.Stack, error) { return stack.Find(name) }); err != nil && !installable(err) {
				return err
			}
		}
		_, err := labConfig(p)
		return err
	})
}

func (f *preflight) prepare(ctx context.Context, p *grid.Profile, timeout time.Duration) (setup rig.Setup, err error) {
	setup = rig.Setup{
		Endpoint: stack.Endpoint{Group: p.Group, Verify: p.Verify, Response: p.Response, Session: p.Session, HRR: p.HRR, Compression: p.Compression},
		Timeout:  timeout, Isolate: p.Isolate && !underLoad(p), Scratch: f.scratch,
		ResumedShare: p.ResumedShare, ClientCPUs: p.ClientCPUs, ServerCPUs: p.ServerCPUs,
		ClientCommand: p.ClientCommand, ServerCommand: p.ServerCommand, CommandDir: f.gridDir,
		KeepSecrets: f.keepSecrets, Statuses: p.Statuses,
	}
	if p.Client == "persistent" && p.ClientCommand == nil {
		if setup.Persistent = &f.otherClients; setup.Isolate {
			setup.Persistent = &f.isolatedClients
		}
	}
	if setup.Lab, err = labConfig(p); err != nil {
		return setup, err
	}
	names := stacksOf(p)
	if setup.Stack, err = f.stack(ctx, names[0]); err != nil {
		return setup, err
	}
	if err := checkOwn(p, setup); err != nil {
		return setup, err
	}
	if p.Primitive != "" {
		_, err = f.proofs.get(p.Stack+" speed "+timedAlgorithm(p), func() (struct{}, error) {
			_, _, err := setup.Stack.Speed(ctx, timedAlgorithm(p))
			return struct{}{}, err
		})
		return setup, err
	}
	if setup.ClientStack, err = f.stack(ctx, names[1]); err != nil {
		return setup, err
	}
	setup.Endpoint.Foreign = names[1] != names[0]
	if p.Files.Chain != "" {
		setup.Endpoint.Credentials, err = f.ownChain(ctx, setup.Stack, p)
		setup.Endpoint.Verify = p.Verify && p.Files.Root != ""
	} else {
		setup.Endpoint.Credentials, err = f.chain(ctx, setup.Stack, "server", p.Chain)
	}
	if err != nil {
		return setup, err
	}
	if p.Mutual {
		if setup.Endpoint.Mutual, err = f.chain(ctx, setup.ClientStack, "client", p.Chain); err != nil {
			return setup, err
		}
	}
	pair := describePair(p)
	_, err = f.proofs.get(fmt.Sprint(pair, names, p.Client, p.IPv6, p.Statuses, setup.Endpoint), func() (struct{}, error) { return struct{}{}, f.prove(ctx, pair, setup) })
	return setup, err
}

func (f *preflight) stack(ctx context.Context, name string) (*stack.Stack, error) {
	return f.stacks.get(name, func() (*stack.Stack, error) {
		found, err := stack.Find(name)
		if !installable(err) {
			return found, err
		}
		found, err = stack.Install(ctx, name, f.log)
		if _, explained := asObstacle(err); err != nil && !explained {
			err = &obstacle{fmt.Sprintf("stack %s could not be installed: %v", name, err), "run `pqlab stack install " + name + "` once that is mended"}
		}
		return found, err
	})
}

func (f *preflight) chain(ctx context.Context, maker *stack.Stack, role string, chain []string) (stack.Credentials, error) {
	return f.credentials.get(fmt.Sprint(maker.Name, role, chain), func() (stack.Credentials, error) {
		dir, err := os.MkdirTemp(f.scratch, "chain-")
		if err != nil {
			return stack.Credentials{}, err
		}
		credentials, err := maker.MakeCredentials(ctx, dir, chain)
		if _, explained := asObstacle(err); err != nil && !explained {
			err = &obstacle{fmt.Sprintf("%s cannot make a certificate for %s: %v", maker.Name, strings.Join(chain, "+"), err), tryDoctor}
		}
		f.certificateCommands = append(f.certificateCommands, credentials.Commands...)
		return credentials, err
	})
}

const tryDoctor = "`pqlab doctor` shows what each stack can do"

// prove makes one real request over a perfect link, to see that both ends start.
// One stack must also do as asked against itself, or this machine lacks something.
// How two different programs get on with each other is for the sweep to record.
func (f *preflight) prove(ctx context.Context, pair string, setup rig.Setup) (err error) {
	// A command that needs more than the grid's timeout here would fail every request.
	if setup.Lab = setup.PerfectLink(); !hasCommand(setup) {
		setup.Timeout = 20 * time.Second
	}
	setup.ResumedShare = 1
	bench, err := rig.Open(ctx, setup)
	if refusal, ok := errors.AsType[*rig.StartError](err); ok {
		return f.serverObstacle(pair, setup, refusal)
	} else if stopped, ok := errors.AsType[*persistent.StoppedError](err); ok {
		return &obstacle{pair + ": " + stopped.Error(), "use client: s_client"}
	} else if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bench.Close()) }()
	f.noteAccount(bench.Account)
	if f.tcpSettings, err = bench.TCPSettings(); err != nil {
		return err
	}
	result, err := bench.Request(ctx, lab.Trial{})
	if refusal, ok := errors.AsType[*rig.StartError](err); ok {
		return f.serverObstacle(pair, setup, refusal)
	}
	if err != nil {
		return err
	}
	record := &result.Record
	var fault string
	if !record.OK {
		fault = "a trial request failed: " + record.Error
	} else if record.Unconfirmed != "" {
		fault = "a trial request's packets do not show what was asked for: " + record.Unconfirmed
	}
	saidHello := result.Connection != nil && result.Connection.TLS != nil
	if (hasCommand(setup) || setup.Endpoint.Foreign) && (saidHello || record.OK || record.Alert != "") {
		f.warnOfTrial(pair, setup, result)
		return nil
	} else if fault == "" {
		return nil
	}
	if f.trace != nil {
		trace := traceOf(bench, result)
		trace.Preflight = true
		f.trace(trace)
	}
	if setup.ClientCommand == nil {
		return &obstacle{pair + ": " + fault, tryDoctor}
	}
	f.warn("%s: the client sent no ClientHello%s", pair, quoteErrors(result.ClientErrors, result.ServerErrors))
	return &obstacle{pair + ": " + fault, "it sent no ClientHello, so check that it can start, has the group, and connects to {host}"}
}

func (f *preflight) noteAccount(account confine.Account) {
	if slices.Contains(f.accounts, account.String()) {
		return
	}
	if f.accounts = append(f.accounts, account.String()); account.IsRoot() {
		f.warn("endpoints keep %s, since no other user can run them here; make the stack's files and pqlab readable by all", account)
	}
}

func (f *preflight) serverObstacle(pair string, setup rig.Setup, refusal *rig.StartError) *obstacle {
	if f.trace != nil {
		f.trace(Trace{Preflight: true, Server: Command(refusal.Command), ServerErrors: refusal.Output})
	}
	if setup.ServerCommand != nil {
		f.warn("%s: %s%s", pair, refusal.Summary(), quoteErrors(nil, refusal.Output))
		return &obstacle{pair + ": " + refusal.Summary(), "it must listen on {host} and stay in the foreground"}
	}
	return &obstacle{pair + ": " + refusal.Error(), tryDoctor}
}
