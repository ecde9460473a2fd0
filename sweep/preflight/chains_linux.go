package preflight

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/grid"
	"github.com/pqlab/pqlab/sweep/rig"
)

// giveChains gives a set-up's server its chain and any fallback, and its client a root for both.
func (f *Checks) giveChains(ctx context.Context, p *grid.Profile, setup *rig.Setup) (err error) {
	e, spare := &setup.Endpoint, 0
	// A chain that is foreseen may have a stand-in for its group too.
	if group, _ := algorithm.FindGroup(p.Group); p.Reissue != nil && p.Offer == nil && p.Accept == nil && setup.Stack.CheckGroup(group) != nil {
		var hybrid string
		hybrid, spare = algorithm.Hybrid(p.Group)
		e.Group = cmp.Or(hybrid, p.Group)
	}
	first, err := f.certificates(ctx, setup.Stack, p, p.Certificates(), spare)
	if e.Credentials = first.Credentials; err != nil {
		return err
	}
	if p.Reissue != nil {
		if setup.Reissued = &first.from; spare > 0 {
			first.from.StandIn, first.from.StandInGroup = true, e.Group
		}
	}
	if p.Fallback.Chain != nil {
		second, err := f.certificates(ctx, setup.Stack, p, p.Fallback, 0)
		if e.Fallback = second.Credentials; err == nil {
			e.Credentials, err = f.trustingBoth(p, e.Credentials, e.Fallback)
		}
		if err != nil {
			return err
		}
	}
	if first.from.StandIn && (p.ClientCommand != nil || p.TLS12 || e.Foreign || p.Fallback.Chain != nil) {
		return endpoint.Unsupported("stack "+p.Stack+" has only a stand-in for some chains, which cannot show who accepts the real ones", "leave those out, or for ML-DSA "+endpoint.UseNative)
	}
	// A leaf with no name, as one for an address has, cannot be verified.
	e.Verify = p.Verify && e.Credentials.Root != "" && (p.Files.Chain == "" || e.Credentials.Name != "")
	return nil
}

// trustingBoth returns the first chain with a root that also covers the second, or with none if either lacks one.
func (f *Checks) trustingBoth(p *grid.Profile, first, second pki.Credentials) (pki.Credentials, error) {
	if first.ServerName() != second.ServerName() {
		return first, &grid.Error{Source: "tls " + p.TLS, Message: fmt.Sprintf(
			"its chain is for %s, and its fallback for %s; give both as files, and the first with reissue", first.ServerName(), second.ServerName())}
	}
	return f.credentials.get(first.Cert+second.Cert, func() (pki.Credentials, error) {
		both := first
		if both.Root = ""; first.Root == "" || second.Root == "" {
			return both, nil
		}
		both.Root = filepath.Join(filepath.Dir(first.Cert), filepath.Base(filepath.Dir(second.Cert))+"-roots.pem")
		// An old client may stop at a root that it cannot read.
		return both, pki.Concatenate(both.Root, 0o600, second.Root, first.Root)
	})
}

// reissued is a chain to serve and, if it was re-issued, what it was made from.
type reissued struct {
	pki.Credentials
	from archive.Reissued
}

func (f *Checks) certificates(ctx context.Context, maker *stack.Stack, p *grid.Profile, c grid.Certificates, spare int) (made reissued, err error) {
	switch {
	case c.Reissue != nil:
		return f.reissued.get(fmt.Sprintf("%s %q %q %q %d", maker.Name, c.Chain, c.Files, c.Reissue, spare), func() (reissued, error) { return f.reissue(ctx, maker, p, c, spare) })
	case c.Files.Chain != "":
		made.Credentials, err = f.ownChain(ctx, maker, p, c.Files)
	default:
		made.Credentials, err = f.chain(ctx, maker, "server", c.Chain)
	}
	return made, err
}

// reissue re-issues a chain. A fault in a user's file ends the run.
func (f *Checks) reissue(ctx context.Context, maker *stack.Stack, p *grid.Profile, c grid.Certificates, spare int) (made reissued, err error) {
	var old pki.Chain
	if c.Files.Chain != "" {
		if old, err = pki.ReadDelivered(c.Files.Chain, c.Files.Root); err != nil {
			return made, &grid.Error{Source: "tls " + p.TLS, Message: err.Error()}
		}
	} else if made.Credentials, err = f.chain(ctx, maker, "server", c.Chain); err == nil {
		old, err = made.Chain()
	}

	if err != nil {
		return made, err
	}
	from := &made.from
	if made.Credentials, from.StandIn, err = pki.Foresee(ctx, maker, f.Path, old, c.Reissue, spare); err != nil {
		return made, cmp.Or(ctx.Err(), endpoint.Unsupported("the chain cannot be re-issued as "+strings.Join(c.Reissue, "+")+": "+err.Error(), "issue such a chain yourself, and give its files"))
	}
	from.Name, from.SelfSigned, from.HadRoot = made.Name, pki.SelfSigned(old.Sent[0]), c.Files.Chain != "" && c.Files.Root == "" && len(old.Trusted) > 0
	for _, cert := range old.Sent {
		if from.Keys = append(from.Keys, pki.KeyAlgorithm(cert)); cert.NotAfter.Before(cmp.Or(from.Expired, time.Now())) {
			from.Expired = cert.NotAfter
		}
	}
	return made, nil
}

func (f *Checks) chain(ctx context.Context, maker *stack.Stack, role string, chain []string) (pki.Credentials, error) {
	return f.credentials.get(fmt.Sprint(maker.Name, role, chain), func() (pki.Credentials, error) {
		dir, err := os.MkdirTemp(f.Path, "chain-")
		if err != nil {
			return pki.Credentials{}, err
		}
		credentials, err := maker.MakeCredentials(ctx, dir, chain)
		if _, explained := AsObstacle(err); err != nil && !explained {
			err = endpoint.Unsupported(fmt.Sprintf("%s cannot make a certificate for %s: %v", maker.Name, strings.Join(chain, "+"), err), TryDoctor)
		}
		f.certificateCommands = append(f.certificateCommands, credentials.Commands...)
		return credentials, err
	})
}

// ownChain imports a user's chain and key. A fault in them ends the run.
func (f *Checks) ownChain(ctx context.Context, reader *stack.Stack, p *grid.Profile, files grid.Files) (pki.Credentials, error) {
	return f.credentials.get(fmt.Sprintf("%s %q", reader.Name, files), func() (pki.Credentials, error) {
		dir, err := os.MkdirTemp(f.Path, "chain-")
		if err != nil {
			return pki.Credentials{}, err
		}
		credentials, err := pki.Import(ctx, reader.Issuer(), dir, files.Chain, files.Key, files.Root)
		if err != nil {
			return credentials, cmp.Or[error](ctx.Err(), &grid.Error{Source: "tls " + p.TLS, Message: err.Error()})
		}
		if credentials.Root == "" && p.ClientCommand == nil {
			f.warn("%s is given with no root, so the server's certificate is not verified", files.Chain)
		}
		return credentials, nil
	})
}
