package stack

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/pqlab/pqlab/internal/confine"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

// Support says how far a stack got with one algorithm.
type Support struct {
	// Kind is "group" or "cert". Provider is empty where none has the algorithm.
	Algorithm, Kind, Provider string
	// Each layer is "yes", "no", or "" if it does not apply.
	Keygen, X509, Handshake string
	// Reason says why the first layer that failed did so.
	Reason string
}

const yes, no = "yes", "no"

// The larger RSA and Diffie-Hellman sizes and SLH-DSA's "s" sets are left out:
// they take seconds, and run the same code as those that are here.
var (
	triedGroups = []string{
		"X25519", "X448", "P-256", "P-384", "P-521", "ffdhe2048",
		"X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024", "MLKEM512", "MLKEM768", "MLKEM1024",
	}
	triedCerts = []string{
		"rsa2048", "ecdsa-p256", "ecdsa-p384", "ecdsa-p521", "ed25519", "ed448",
		"mldsa44", "mldsa65", "mldsa87", "slhdsa-sha2-128f", "slhdsa-shake-128f",
	}
)

// A survey tries algorithms without asking what the stack is known to lack.
type survey struct {
	*Stack
	dir     string
	account confine.Account
	// plain is a certificate that every stack has, to try the groups with.
	plain pki.Credentials
}

// Support tries the groups and certificate algorithms of practical interest:
// it makes a key, then a certificate, then a request over loopback. It needs no
// root, and removes what it writes under dir.
func (s *Stack) Support(ctx context.Context, dir string) ([]Support, error) {
	dir, err := os.MkdirTemp(dir, "support-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	v := survey{Stack: s}
	if v.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	programs, err := s.Programs(ctx)
	if err != nil {
		return nil, err
	}
	if v.account, err = confine.Choose(programs, []string{v.dir}); err != nil {
		return nil, err
	}
	if v.plain, err = s.MakeCredentials(ctx, v.dir, []string{"ecdsa-p256"}); err != nil {
		return nil, err
	}
	groups, keys := make([]algorithm.Group, len(triedGroups)), make([]algorithm.Key, len(triedCerts))
	for i, name := range triedGroups {
		groups[i], _ = algorithm.FindGroup(name)
	}
	for i, name := range triedCerts {
		keys[i], _ = algorithm.FindKey(name)
	}
	var providers map[string]string
	if prober, ok := s.Driver.(endpoint.Prober); ok {
		if providers, err = prober.Providers(ctx, groups, keys); err != nil {
			return nil, fmt.Errorf("stack %s: list its algorithms: %w", s.Name, err)
		}
	}
	rows := make([]Support, len(groups)+len(keys))
	slots := make(chan struct{}, 2*runtime.NumCPU())
	var tries sync.WaitGroup
	for i := range rows {
		slots <- struct{}{}
		tries.Go(func() {
			defer func() { <-slots }()
			row := &rows[i]
			if i < len(groups) {
				*row = v.tryGroup(ctx, groups[i])
			} else {
				*row = v.tryCert(ctx, keys[i-len(groups)], groups[0])
			}
			if row.Provider = providers[row.Algorithm]; row.Keygen == yes && providers == nil {
				row.Provider = "built-in"
			}
		})
	}
	tries.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return rows, nil
}

// tryGroup and tryCert prefer a known cause, which has a remedy, to the program's own words.
func (v survey) tryGroup(ctx context.Context, g algorithm.Group) Support {
	row := Support{Algorithm: g.Name, Kind: "group", Keygen: yes, Handshake: yes}
	// A handshake makes a key, so only a failure needs a closer look.
	if err := v.tryRequest(ctx, g, v.plain); err != nil {
		row.Handshake, row.Reason = no, cmp.Or(v.CheckGroup(g), err).Error()
		if prober, ok := v.Driver.(endpoint.Prober); !ok {
			row.Keygen = ""
		} else if prober.TryGroupKey(ctx, g) != nil {
			row.Keygen = no
		}
	}
	return row
}

func (v survey) tryCert(ctx context.Context, k algorithm.Key, g algorithm.Group) Support {
	row := Support{Algorithm: k.Name, Kind: "cert", Keygen: no, X509: no, Handshake: yes}
	dir, err := os.MkdirTemp(v.dir, "chain-")
	cert := pki.Leaf(dir, k)
	if err == nil {
		_, err = v.Issuer().Issue(ctx, cert, cert)
	}
	// The key is written before the certificate is attempted.
	if key, statErr := os.Stat(cert.KeyFile); statErr == nil && key.Size() > 0 {
		row.Keygen = yes
	}
	if err == nil {
		row.X509 = yes
		err = v.tryRequest(ctx, g, pki.Credentials{Cert: cert.CertFile, Key: cert.KeyFile, Root: cert.CertFile})
	}
	if err != nil {
		row.Handshake, row.Reason = no, cmp.Or(v.CheckLeaf(k), err).Error()
	}
	return row
}
