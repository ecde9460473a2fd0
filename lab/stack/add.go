package stack

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/openssl"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// Add registers an OpenSSL program, and optionally an oqs-provider module,
// under a name. The files stay where they are. For a name such as
// openssl-3.4.1+oqs the program may be left out: the release is then used, and
// installed if need be. What does not run is refused with a *MissingError, and
// an earlier stack of that name is kept.
func Add(ctx context.Context, name, program, provider string) (*Stack, error) {
	name, err := CanonicalName(name)
	if err != nil {
		return nil, err
	}
	base, wantsProvider := strings.CutSuffix(name, oqsSuffix)
	switch {
	case registered[name] != nil || name == systemName:
		return nil, &endpoint.MissingError{Name: name, Reason: "that name is built in", Remedy: "choose another"}
	case isNginx(name):
		return nil, &endpoint.MissingError{Name: name, Reason: "that name means conda-forge's nginx", Remedy: "run `pqlab stack install " + name + "`, or choose another"}
	case program == "" && !wantsProvider:
		return nil, &endpoint.MissingError{Name: name, Reason: "no program was given", Remedy: "add --openssl PATH, or for a provider alone use a name such as openssl-3.4.1+oqs"}
	case program == "" && provider == "":
		return nil, &endpoint.MissingError{Name: name, Reason: "no provider was given", Remedy: "add --provider FILE"}
	case provider != "" && !wantsProvider && release(name) != "":
		return nil, &endpoint.MissingError{Name: name, Reason: "that name means the release without a provider", Remedy: "call it " + name + oqsSuffix}
	case provider != "" && !child.Exists(provider):
		return nil, &endpoint.MissingError{Name: name, Reason: "the provider " + provider + " does not exist", Remedy: "give the path of " + openssl.ProviderFile}
	}
	if path, err := exec.LookPath(program); err == nil {
		program = path
	}
	var saved record
	var programErr, providerErr error
	saved.OpenSSL, programErr = absoluteFile(program, "bin/openssl", "apps/openssl", "openssl")
	saved.Provider, providerErr = absoluteFile(provider, openssl.ProviderFile)
	if err := errors.Join(programErr, providerErr); err != nil {
		return nil, err
	}
	if program == "" && release(base) != "" {
		if err := installRelease(ctx, base, io.Discard); err != nil {
			return nil, err
		}
	}
	added, err := resolve(name, saved)
	if err != nil {
		return nil, err
	}
	store, err := createStore()
	if err != nil {
		return nil, err
	}
	if err := writeRecord(store, name, saved); err != nil {
		return nil, err
	}
	return added, nil
}

// absoluteFile makes a path absolute. Given a folder, it takes the first of
// the names that is a file in it.
func absoluteFile(path string, names ...string) (string, error) {
	if path == "" {
		return "", nil
	}
	for _, name := range names {
		inside := filepath.Join(path, name)
		if info, err := os.Stat(inside); err == nil && !info.IsDir() {
			return filepath.Abs(inside)
		}
	}
	return filepath.Abs(path)
}
