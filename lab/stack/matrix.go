package stack

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"

	"github.com/pqlab/pqlab/internal/confine"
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
	keyManagerLine = regexp.MustCompile(`(?m)IDs: \{? *(.*?) *\}? @ (.+)$`)
)

// A survey tries algorithms without asking what the stack is known to lack.
type survey struct {
	*Stack
	dir     string
	account confine.Account
	// plain is a certificate that every stack has, to try the groups with.
	plain     Credentials
	providers map[string]string // by folded algorithm name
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
	if v.providers, err = s.keyProviders(ctx); err != nil {
		return nil, err
	}
	rows := make([]Support, len(triedGroups)+len(triedCerts))
	slots := make(chan struct{}, 2*runtime.NumCPU())
	var tries sync.WaitGroup
	for i := range rows {
		slots <- struct{}{}
		tries.Go(func() {
			defer func() { <-slots }()
			if i < len(triedGroups) {
				rows[i] = v.tryGroup(ctx, triedGroups[i])
			} else {
				rows[i] = v.tryCert(ctx, triedCerts[i-len(triedGroups)])
			}
		})
	}
	tries.Wait()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return rows, nil
}

func (s *Stack) keyProviders(ctx context.Context) (map[string]string, error) {
	providers := map[string]string{}
	o := s.openssl
	if o == nil || !o.atLeast(3) {
		return providers, nil
	}
	out, err := o.command("list", "-key-managers").output(ctx)
	if err != nil {
		return nil, fmt.Errorf("stack %s: list its algorithms: %w", s.Name, err)
	}
	for _, match := range keyManagerLine.FindAllStringSubmatch(out, -1) {
		provider := match[2]
		if provider == o.provider.path {
			provider = "oqsprovider"
		}
		for name := range strings.SplitSeq(match[1], ",") {
			providers[fold(name)] = provider
		}
	}
	return providers, nil
}

func (v survey) tryGroup(ctx context.Context, name string) Support {
	g, _ := findGroup(name)
	row := Support{Algorithm: name, Kind: "group", Keygen: yes, Handshake: yes}
	// A handshake makes a key, so only a failure needs a closer look.
	if err := v.tryRequest(ctx, g, v.plain); err != nil {
		row.Handshake, row.Reason = no, explain(err, v.checkGroup(g))
		if v.openssl == nil {
			row.Keygen = "" // crypto/tls makes these keys only in a handshake
		} else if v.openssl.tryGroupKey(ctx, g) != nil {
			row.Keygen = no
		}
	}
	if v.openssl != nil {
		row.Provider = v.providers[fold(v.openssl.keyAlgorithm(g))]
	}
	return v.withBuiltIn(row)
}

func (v survey) tryCert(ctx context.Context, name string) Support {
	k, _ := findKeyType(name)
	row := Support{Algorithm: name, Kind: "cert", Keygen: no, X509: no, Handshake: no}
	if v.openssl != nil {
		row.Provider = v.providers[fold(v.openssl.signatureAlgorithm(k))]
	}
	cert := certificate{keyType: k, subject: serverName, stem: filepath.Join(v.dir, name)}
	err := os.Mkdir(cert.stem, 0o700)
	if cert.stem = filepath.Join(cert.stem, "leaf"); err == nil {
		_, err = v.issue(ctx, cert, cert)
	}
	// The key is written before the certificate is attempted.
	if key, statErr := os.Stat(cert.keyFile()); statErr == nil && key.Size() > 0 {
		row.Keygen = yes
	}
	if err == nil {
		row.X509 = yes
		g, _ := findGroup("X25519")
		err = v.tryRequest(ctx, g, Credentials{Cert: cert.certFile(), Key: cert.keyFile(), Root: cert.certFile()})
	}
	if err == nil {
		row.Handshake = yes
	} else {
		row.Reason = explain(err, v.checkKeyType(k, true))
	}
	return v.withBuiltIn(row)
}

// withBuiltIn names the provider in a stack that has no such notion.
func (v survey) withBuiltIn(row Support) Support {
	if row.Keygen == yes && len(v.providers) == 0 {
		row.Provider = "built-in"
	}
	return row
}

// explain prefers a known cause, which has a remedy, to the program's own words.
func explain(failure, known error) string {
	if known != nil {
		return known.Error()
	}
	return failure.Error()
}

func (o *openssl) tryGroupKey(ctx context.Context, g group) error {
	algorithm := o.keyAlgorithm(g)
	args := []string{"-algorithm", algorithm}
	if algorithm == "EC" || algorithm == "DH" {
		args = append(args, "-pkeyopt", "group:"+g.name)
	}
	_, err := o.command("genpkey", args...).output(ctx)
	// A key that is only for TLS is made, but has no file format.
	if err != nil && strings.Contains(err.Error(), "Error writing key") {
		return nil
	}
	return err
}
