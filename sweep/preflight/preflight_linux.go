package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/internal/scratch"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/engine"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// AsObstacle tells an error that only rules a profile out from one that ends the run.
func AsObstacle(err error) (*endpoint.UnsupportedError, bool) {
	if missing, ok := errors.AsType[*endpoint.MissingError](err); ok {
		return &endpoint.UnsupportedError{Reason: "stack " + missing.Name + ": " + missing.Reason, Remedy: missing.Remedy}, true
	}
	return errors.AsType[*endpoint.UnsupportedError](err)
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

// Trace is one request, with the commands behind it.
type Trace struct {
	*rig.Result
	// Preflight marks a trial request, made over a perfect link and not archived.
	Preflight      bool
	Server, Client endpoint.Command
}

// Checks makes the set-ups of a grid's profiles, which last until Remove.
type Checks struct {
	// Folder holds their keys and every other temporary file.
	*scratch.Folder
	// Trace is given each trial request that fails.
	Trace func(Trace)
	// AnyClient lets s_client stand in where the persistent client cannot run.
	AnyClient bool
	// Quiet leaves out the warnings on trial requests, for a caller that reports failures itself.
	Quiet bool

	grid          *grid.Grid
	log           io.Writer
	warnedOfGuard bool
	// accounts words who endpoints have run as.
	accounts []string

	// Workers run at real-time priority or not, so isolated profiles have their own.
	isolatedClients, otherClients persistent.Pool

	stacks      memo[*stack.Stack]
	credentials memo[pki.Credentials]
	reissued    memo[reissued]
	clients     memo[*stack.FoundClient]
	proofs      memo[struct{}]
	// certificateCommands and tcpSettings are noted for the provenance.
	certificateCommands [][]string
	tcpSettings         map[string]string
}

// New makes the temporary folder. Warnings go to log.
func New(g *grid.Grid, log io.Writer) (*Checks, error) {
	folder, err := scratch.New()
	return &Checks{
		Folder: folder, Trace: func(Trace) {}, grid: g, log: log,
		stacks: memo[*stack.Stack]{}, credentials: memo[pki.Credentials]{}, proofs: memo[struct{}]{},
		reissued: memo[reissued]{}, clients: memo[*stack.FoundClient]{},
	}, err
}

// PrepareAll returns a set-up for each profile that can run, by ID, and the rest as gaps.
func (f *Checks) PrepareAll(ctx context.Context, profiles []grid.Profile) (map[string]rig.Setup, []archive.Gap, error) {
	setups := map[string]rig.Setup{}
	gaps, err := findGaps(profiles, func(p *grid.Profile) error {
		setup, err := f.Prepare(ctx, p)
		if err != nil && f.AnyClient {
			spawning := *p
			spawning.Client = "s_client"
			setup, err = f.Prepare(ctx, &spawning)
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
		blocked, ok := AsObstacle(err)
		if !ok {
			return nil, err
		}
		at := slices.IndexFunc(gaps, func(g archive.Gap) bool { return g.Reason == blocked.Reason })
		if at < 0 {
			at, gaps = len(gaps), append(gaps, archive.Gap{Reason: blocked.Reason, Remedy: blocked.Remedy})
		}
		gaps[at].Profiles = append(gaps[at].Profiles, profiles[i].ID)
	}
	return gaps, nil
}

// EvidentGaps finds the gaps that show without installing or running anything.
func EvidentGaps(profiles []grid.Profile) ([]archive.Gap, error) {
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

// Prepare returns a profile's set-up, or an error that AsObstacle may explain.
func (f *Checks) Prepare(ctx context.Context, p *grid.Profile) (setup rig.Setup, err error) {
	setup = rig.Setup{
		Endpoint: endpoint.Config{
			QUIC: p.OverQUIC(), Retry: p.Retry, Group: p.Group, Verify: p.Verify,
			Offer: p.Offer, Accept: p.Accept, TLS12: p.TLS12,
			Response: p.Response, Session: p.Session, HRR: p.HRR, Compression: p.Compression,
		},
		Timeout: f.grid.TimeoutOf(*p), Isolate: p.Isolate && !engine.UnderLoad(p), Scratch: f.Path,
		ResumedShare: p.ResumedShare, ClientCPUs: p.ClientCPUs, ServerCPUs: p.ServerCPUs,
		ClientCommand: p.ClientCommand, ServerCommand: p.ServerCommand, CommandDir: f.grid.Dir,
		KeepSecrets: f.grid.KeepSecrets, Statuses: p.Statuses,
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
		_, err = f.proofs.get(p.Stack+" speed "+TimedAlgorithm(p), func() (struct{}, error) {
			_, _, err := setup.Stack.Speed(ctx, TimedAlgorithm(p))
			return struct{}{}, err
		})
		return setup, err
	}
	if setup.ClientStack, err = f.stack(ctx, names[1]); err != nil {
		return setup, err
	}
	setup.Endpoint.Foreign = names[1] != names[0]
	if err := f.giveChains(ctx, p, &setup); err != nil {
		return setup, err
	}
	if p.Mutual {
		if setup.Endpoint.Mutual, err = f.chain(ctx, setup.ClientStack, "client", p.Chain); err != nil {
			return setup, err
		}
	}
	if p.Ready != nil {
		err = f.prepareReady(ctx, p, &setup)
		return setup, err
	}
	pair := describePair(p)
	_, err = f.proofs.get(fmt.Sprint(pair, names, p.Client, p.IPv6, p.Statuses, setup.Endpoint), func() (struct{}, error) { return struct{}{}, f.prove(ctx, pair, setup) })
	return setup, err
}

func (f *Checks) stack(ctx context.Context, name string) (*stack.Stack, error) {
	return f.stacks.get(name, func() (*stack.Stack, error) {
		found, err := stack.Find(name)
		if !installable(err) {
			return found, err
		}
		found, err = stack.Install(ctx, name, f.log)
		if _, explained := AsObstacle(err); err != nil && !explained {
			err = endpoint.Unsupported(fmt.Sprintf("stack %s could not be installed: %v", name, err), "run `pqlab stack install "+name+"` once that is mended")
		}
		return found, err
	})
}

// TryDoctor is the remedy where a stack fails for no known reason.
const TryDoctor = "`pqlab doctor` shows what each stack can do"

// prove makes one real request over a perfect link, to see that both ends start.
// One stack must also do as asked against itself, or this machine lacks something.
// How two different programs get on with each other is for the sweep to record.
func (f *Checks) prove(ctx context.Context, pair string, setup rig.Setup) (err error) {
	// A command that needs more than the grid's timeout here would fail every request.
	if setup.Lab = setup.PerfectLink(); !hasCommand(setup) {
		setup.Timeout = 20 * time.Second
	}
	setup.ResumedShare = 1
	bench, err := rig.Open(ctx, setup)
	if refusal, ok := errors.AsType[*rig.StartError](err); ok {
		return f.serverObstacle(pair, setup, refusal)
	} else if stopped, ok := errors.AsType[*persistent.StoppedError](err); ok {
		return endpoint.Unsupported(pair+": "+stopped.Error(), "use client: s_client")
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
	if (hasCommand(setup) || setup.Endpoint.Negotiates()) && (saidHello || record.OK || record.Alert != "") {
		if !f.Quiet {
			f.warnOfTrial(pair, setup, result)
		}
		return nil
	} else if fault == "" {
		return nil
	}
	f.Trace(Trace{Result: result, Preflight: true, Server: bench.ServerCommand, Client: bench.ClientCommand})
	if setup.ClientCommand == nil {
		return endpoint.Unsupported(pair+": "+fault, TryDoctor)
	}
	f.warn("%s: the client sent no ClientHello%s", pair, quoteErrors(result.ClientErrors, result.ServerErrors))
	if setup.Ready != nil {
		return endpoint.Unsupported(setup.Ready.Release+" does not start in the lab", "`pqlab client install "+setup.Ready.Name+"` gets another build")
	}
	return endpoint.Unsupported(pair+": "+fault, "it sent no ClientHello, so check that it can start, has the group, and connects to {host}")
}

func (f *Checks) noteAccount(account confine.Account) {
	if slices.Contains(f.accounts, account.String()) {
		return
	}
	if f.accounts = append(f.accounts, account.String()); account.IsRoot() {
		f.warn("endpoints keep %s, since no other user can run them here; make the stack's files and pqlab readable by all", account)
	}
}

func (f *Checks) serverObstacle(pair string, setup rig.Setup, refusal *rig.StartError) error {
	f.Trace(Trace{Result: &rig.Result{ServerErrors: refusal.Output}, Preflight: true, Server: refusal.Command})
	if setup.ServerCommand != nil {
		f.warn("%s: %s%s", pair, refusal.Summary(), quoteErrors(nil, refusal.Output))
		remedy := "it must listen on {host} and stay in the foreground"
		if setup.Endpoint.QUIC {
			remedy = "for transport quic it must listen on {host} with UDP, and stay in the foreground"
		}
		return endpoint.Unsupported(pair+": "+refusal.Summary(), remedy)
	}
	return endpoint.Unsupported(pair+": "+refusal.Error(), TryDoctor)
}

// TimedAlgorithm is the algorithm that a profile's primitive axis picks.
func TimedAlgorithm(p *grid.Profile) string {
	if p.Primitive == "group" {
		return p.Group
	}
	return p.Chain[0]
}
