// Package stack finds and installs TLS implementations by name, and checks what
// is asked of each against the abilities that its driver declares.
package stack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/gotls"
	"github.com/pqlab/pqlab/lab/endpoint/nginx"
	"github.com/pqlab/pqlab/lab/endpoint/openssl"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// registered has the stacks that need no record in the store. Any other name
// means an OpenSSL, perhaps with oqs-provider or nginx.
var registered = map[string]func() (endpoint.Driver, error){
	gotls.Name: gotls.Open,
}

// Stack is one TLS implementation. It is safe for concurrent use.
type Stack struct {
	Name string
	endpoint.Driver

	// described holds the files as Describe last saw them.
	described struct {
		sync.Mutex
		parts map[string]fingerprint
	}
}

// Find returns the named stack, or a *MissingError. It needs neither root nor
// the network. It runs the binary to learn its version, so keep the result.
func Find(name string) (*Stack, error) {
	name, err := CanonicalName(name)
	if err != nil {
		return nil, err
	}
	if open := registered[name]; open != nil {
		driver, err := open()
		if err != nil {
			return nil, err
		}
		return &Stack{Name: name, Driver: driver}, nil
	}
	saved, err := readRecord(name)
	if err != nil {
		return nil, err
	}
	return resolve(name, saved)
}

// resolve completes what a record leaves open and proves that the result runs.
func resolve(name string, saved record) (*Stack, error) {
	base, wantsProvider := strings.CutSuffix(name, oqsSuffix)
	binary, err := findBinary(name, base, saved)
	if missing := new(endpoint.MissingError); errors.As(err, &missing) {
		missing.Name = name
		if wantsProvider && saved.Provider == "" && release(base) != "" {
			err = cmp.Or(openssl.CheckProvider(name), err)
		}
	}
	if err != nil {
		return nil, err
	}
	if binary.Name = name; wantsProvider || saved.Provider != "" {
		if err := binary.AttachProvider(saved.Provider); err != nil {
			return nil, err
		}
	}
	found := &Stack{Name: name, Driver: binary}
	if saved.Nginx != "" {
		if found.Driver, err = nginx.Inspect(saved.Nginx, child.Submatch(looseNginx, name), binary); err != nil {
			return nil, installable(name, "its installation is damaged: "+err.Error())
		}
	}
	return found, nil
}

func findBinary(name, base string, saved record) (*openssl.Driver, error) {
	path := saved.OpenSSL
	if path == "" && base != name {
		saved, err := readRecord(base)
		if err != nil {
			return nil, err
		}
		return findBinary(base, base, saved)
	}
	if path == "" && base == systemName {
		if path = systemBinary(); path == "" {
			return nil, &endpoint.MissingError{Name: name, Reason: "this system has no openssl program", Remedy: "install its openssl package, or use the go stack"}
		}
	}
	if path == "" {
		return nil, absent(name)
	}
	binary, err := openssl.Inspect(path)
	if want := release(base); err == nil && want != "" && binary.Versions().Version != want {
		err = fmt.Errorf("%s is OpenSSL %s, not %s", path, binary.Versions().Version, want)
	}
	switch {
	case err == nil:
		return binary, nil
	case saved.Installed:
		return nil, installable(name, "its installation is damaged: "+err.Error())
	case base == systemName:
		return nil, &endpoint.MissingError{Name: name, Reason: err.Error(), Remedy: "use openssl-3.5.0 or the go stack"}
	}
	return nil, &endpoint.MissingError{Name: name, Reason: err.Error(), Remedy: fmt.Sprintf("name the right program with `pqlab stack add %s --openssl PATH`", name)}
}

func absent(name string) *endpoint.MissingError {
	if condaPackages(name) != nil {
		return installable(name, "not installed")
	}
	return &endpoint.MissingError{
		Name:   name,
		Reason: "no such stack",
		Remedy: fmt.Sprintf("use one from `pqlab stack list` or a full release such as openssl-3.5.0, or register it with `pqlab stack add %s --openssl PATH`", name),
	}
}

func installable(name, reason string) *endpoint.MissingError {
	remedy := fmt.Sprintf("run `pqlab stack install %s`", name)
	if _, ok := CondaClient(); !ok {
		remedy = "install micromamba, mamba or conda and " + remedy + orOwnBuild(name)
		return &endpoint.MissingError{Name: name, Reason: reason, Remedy: remedy}
	}
	return &endpoint.MissingError{Name: name, Reason: reason, Remedy: remedy, Installable: true}
}

// orOwnBuild ends a remedy with the other way to get a release, if there is one.
func orOwnBuild(name string) string {
	if isNginx(name) {
		return ""
	}
	return fmt.Sprintf(", or register your own build with `pqlab stack add %s --openssl PATH`", name)
}

// List returns the names that Find resolves on this machine, in order.
func List() ([]string, error) {
	recorded, err := recordedNames()
	if err != nil {
		return nil, err
	}
	candidates := slices.Collect(maps.Keys(registered))
	for _, name := range append(recorded, systemName) {
		candidates = append(candidates, name, strings.TrimSuffix(name, oqsSuffix)+oqsSuffix)
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(name string) bool {
		_, err := Find(name)
		return err != nil
	}), nil
}

// systemBinary prefers the distribution's program to PATH, which sudo changes.
func systemBinary() string {
	for _, name := range []string{"/usr/bin/openssl", "openssl"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}
