// Package endpoint is what pqlab knows of a TLS implementation: one Driver, which
// declares its abilities and builds the command lines of its clients and servers.
// Each folder below holds one. Starting the commands is left to the caller.
package endpoint

import (
	"context"
	"fmt"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/pki"
)

// Driver is one TLS implementation. It is safe for concurrent use. Package stack
// checks a Config against its abilities, and looks up that end's groups, before it asks for
// a command. A client has none where it is to offer its usual ones.
type Driver interface {
	Abilities() Abilities
	// CheckGroup and CheckLeaf return an *UnsupportedError for what its handshakes cannot use.
	CheckGroup(algorithm.Group) error
	CheckLeaf(algorithm.Key) error
	// Issuer makes keys that it can read.
	Issuer() pki.Issuer

	// These three are as stack.Stack's methods without the suffix describe them.
	ServerCommand(Config, []algorithm.Group) (Command, error)
	ClientCommand(Config, []algorithm.Group) (Command, error)
	PersistentClientCommand(context.Context, Config, []algorithm.Group) (Command, error)

	Versions() Versions
	// Files returns the files to hash, by part, and all that its programs load besides pqlab itself.
	Files(context.Context) (parts map[string]string, loaded []string, err error)
}

// Abilities is how drivers differ, for those who run them.
type Abilities struct {
	// NoCompression says why it cannot compress certificates, or is nil.
	NoCompression error
	// NoSession says why its server cannot give a kind of session over TCP. It lists no other.
	NoSession map[string]error
	// NoQUIC says why neither end speaks QUIC, and NoQUICServer why only its client does.
	NoQUIC, NoQUICServer error
	// NoQUICSession says why neither end has a kind of session over QUIC.
	NoQUICSession map[string]error
	// PayloadPath is what follows "/" in a request for a response of a chosen size.
	PayloadPath string
	// Parallel says that its server uses every CPU, and not just one.
	Parallel bool
	// Standby says that its client is a job of package worker, which can be started
	// ahead of its request, so that the start-up of pqlab's binary is not timed.
	Standby bool
	// ProgramDirs hold its programs, which a user's command finds ahead of any others.
	ProgramDirs []string
}

// Versions says what a driver runs.
type Versions struct {
	// Version is OpenSSL's or Go's. For nginx it reads "3.5.0 (nginx 1.28.0)".
	Version, ProviderVersion, LiboqsVersion string
	// Summary is all of that in a phrase.
	Summary string
}

// Timer is a Driver that can time an algorithm by itself.
type Timer interface {
	// Speed times a group or a certificate algorithm once, and also returns the command that did.
	Speed(ctx context.Context, name string) (timings []Timing, command []string, err error)
}

// Timing is the mean user CPU time of one operation.
type Timing struct {
	// Operation is keygen, encaps, decaps, sign or verify.
	Operation string
	Micros    float64
}

// Prober is a Driver that can look at algorithms outside a handshake.
type Prober interface {
	// Providers names the provider of each algorithm that has one, by pqlab's name for it.
	Providers(ctx context.Context, groups []algorithm.Group, keys []algorithm.Key) (map[string]string, error)
	// TryGroupKey makes a key of the group.
	TryGroupKey(context.Context, algorithm.Group) error
}

// MissingError says why a stack cannot be used on this machine.
type MissingError struct {
	Name, Reason, Remedy string
	// Installable is true when Install is all that it takes.
	Installable bool
}

func (e *MissingError) Error() string {
	return fmt.Sprintf("stack %s: %s; %s", e.Name, e.Reason, e.Remedy)
}

// UnsupportedError is why a stack, a user's command or this machine cannot run a
// profile. It makes a gap, not a failure.
type UnsupportedError struct {
	Reason, Remedy string
}

func (e *UnsupportedError) Error() string { return e.Reason + "; " + e.Remedy }

// Unsupported returns an *UnsupportedError.
func Unsupported(reason, remedy string) error { return &UnsupportedError{reason, remedy} }

// UseNative is the remedy for most algorithms that a stack lacks.
const UseNative = "use openssl-3.5.0 or later"

// UseCompressing is the remedy for a stack without certificate compression.
const UseCompressing = "register OpenSSL 3.2 or later built with zlib, brotli or zstd, using `pqlab stack add NAME --openssl PATH`"

// Lacks says that a stack does not have something.
func Lacks(stack, what, remedy string) error {
	return &UnsupportedError{Reason: fmt.Sprintf("stack %s has no %s", stack, what), Remedy: remedy}
}

// UseAsIssuer is the remedy for an SLH-DSA leaf.
func UseAsIssuer(k algorithm.Key) string {
	return "let SLH-DSA sign the leaf instead, on openssl-3.5.0 or later: chain: [mldsa65, " + k.Name + "]"
}
