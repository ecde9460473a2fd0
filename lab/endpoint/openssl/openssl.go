// Package openssl drives an OpenSSL program, perhaps with oqs-provider: s_server,
// s_client, its own libssl as a persistent client, and its certificates.
package openssl

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// Driver is an OpenSSL program that is known to run.
type Driver struct {
	// Name is its stack's.
	Name       string
	path       string
	libraryDir string // set for a build that cannot find its own libraries
	version    string
	modulesDir string
	compresses bool     // it can compress certificates
	provider   provider // zero without oqs-provider
	// found holds the answer of Files, which takes a process to find.
	found struct {
		sync.Mutex
		parts  map[string]string
		loaded []string
	}
}

var (
	versionLine    = regexp.MustCompile(`(?m)^OpenSSL (\d+\.\d+\.\d+\S*)`)
	libraryVersion = regexp.MustCompile(`\(Library: OpenSSL (\S+)`)
	modulesLine    = regexp.MustCompile(`(?m)^MODULESDIR: "(.*)"`)
	compressorFlag = regexp.MustCompile(`(?m)^compiler:.* -D(ZLIB|BROTLI|ZSTD)\b`)
	digits         = regexp.MustCompile(`\d+`)
)

// Inspect runs a program, to learn whether it is an OpenSSL that can be used, and which.
func Inspect(path string) (*Driver, error) {
	if !child.Exists(path) {
		return nil, fmt.Errorf("%s does not exist", path)
	}
	o := &Driver{path: path, libraryDir: ownLibraries(path)}
	out, err := o.query("version", "-a")
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w", path, err)
	}
	o.version, o.modulesDir = child.Submatch(versionLine, out), child.Submatch(modulesLine, out)
	if o.version == "" {
		return nil, fmt.Errorf("%s is not OpenSSL", path)
	}
	if !o.atLeast(1, 1, 1) {
		return nil, fmt.Errorf("%s is OpenSSL %s, and TLS 1.3 needs 1.1.1 or later", path, o.version)
	}
	o.compresses = o.atLeast(3, 2) && compressorFlag.MatchString(out)
	// The library does the work, so results would carry the wrong version.
	if library := child.Submatch(libraryVersion, out); library != "" && library != o.version {
		return nil, fmt.Errorf("%s is OpenSSL %s but loads the libraries of %s", path, o.version, library)
	}
	return o, nil
}

// ownLibraries returns the folder of the libcrypto that was built with a
// program. A build from source has no run path by default, and would otherwise
// load the system's.
func ownLibraries(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	prefix := filepath.Dir(filepath.Dir(path))
	if prefix == "/" || prefix == "/usr" || child.Exists(filepath.Join(prefix, "conda-meta")) {
		return ""
	}
	for _, folder := range []string{"lib64", "lib", "."} {
		if dir := filepath.Join(prefix, folder); child.Exists(filepath.Join(dir, "libcrypto.so")) {
			return dir
		}
	}
	return ""
}

func (o *Driver) atLeast(version ...int) bool { return AtLeast(o.version, version...) }

// AtLeast compares a version's first three numbers.
func AtLeast(have string, version ...int) bool {
	var own []int
	for _, field := range digits.FindAllString(have, 3) {
		n, _ := strconv.Atoi(field)
		own = append(own, n)
	}
	return slices.Compare(own, version) >= 0
}

// Command builds a command line. The provider comes first, because OpenSSL
// looks some algorithms up while it is still reading options.
func (o *Driver) Command(subcommand string, args ...string) endpoint.Command {
	argv := []string{o.path, subcommand}
	if o.provider.path != "" {
		argv = append(argv, "-provider", o.provider.path, "-provider", "default")
	}
	return endpoint.Command{Argv: append(argv, args...), Env: o.Environment()}
}

// Environment is the whole of it, for a program that loads this OpenSSL.
func (o *Driver) Environment() []string {
	// An empty configuration keeps the host's crypto policy out of the results.
	env := []string{"LC_ALL=C", "OPENSSL_CONF=" + os.DevNull}
	if o.libraryDir != "" {
		env = append(env, "LD_LIBRARY_PATH="+o.libraryDir)
	}
	return env
}

// query runs a subcommand that should answer at once.
func (o *Driver) query(subcommand string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), endpoint.QueryTimeout)
	defer cancel()
	return o.Command(subcommand, args...).Output(ctx)
}
