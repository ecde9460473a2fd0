// Package stack finds and installs TLS implementations, makes certificates
// with them, and builds the command lines of their clients and servers.
// Starting those commands, and where, is left to the caller.
package stack

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// Stack is one TLS implementation: an OpenSSL binary, perhaps with
// oqs-provider or nginx, or the crypto/tls inside pqlab. It is safe for
// concurrent use.
type Stack struct {
	Name    string
	openssl *openssl // nil for the go stack
	nginx   *nginx   // if set, it serves in place of s_server

	// found holds the answer of files, which takes a process to find.
	found struct {
		sync.Mutex
		files map[string]string
		// loaded has every file that the program maps, the C library too.
		loaded []string
	}
	// described holds the files as Describe last saw them.
	described struct {
		sync.Mutex
		parts map[string]fingerprint
	}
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

// Find returns the named stack, or a *MissingError. It needs neither root nor
// the network. It runs the binary to learn its version, so keep the result.
func Find(name string) (*Stack, error) {
	name, err := CanonicalName(name)
	if err != nil {
		return nil, err
	}
	if name == goName {
		return &Stack{Name: name}, nil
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
	if missing := new(MissingError); errors.As(err, &missing) {
		missing.Name = name
		if wantsProvider && saved.Provider == "" && len(providerCandidates("")) == 0 && release(base) != "" {
			return nil, noProvider(name)
		}
	}
	if err != nil {
		return nil, err
	}
	if wantsProvider || saved.Provider != "" {
		if err := binary.attachProvider(name, saved.Provider); err != nil {
			return nil, err
		}
	}
	found := &Stack{Name: name, openssl: binary}
	if saved.Nginx != "" {
		if found.nginx, err = inspectNginx(name, saved.Nginx, binary); err != nil {
			return nil, installable(name, "its installation is damaged: "+err.Error())
		}
	}
	return found, nil
}

func findBinary(name, base string, saved record) (*openssl, error) {
	path := saved.OpenSSL
	if path == "" && base != name {
		found, err := Find(base)
		if err != nil {
			return nil, err
		}
		return found.openssl, nil
	}
	if path == "" && base == systemName {
		if path = systemBinary(); path == "" {
			return nil, &MissingError{Name: name, Reason: "this system has no openssl program", Remedy: "install its openssl package, or use the go stack"}
		}
	}
	if path == "" {
		return nil, absent(name)
	}
	binary, err := inspect(path)
	if want := release(base); err == nil && want != "" && binary.version != want {
		err = fmt.Errorf("%s is OpenSSL %s, not %s", path, binary.version, want)
	}
	switch {
	case err == nil:
		return binary, nil
	case saved.Installed:
		return nil, installable(name, "its installation is damaged: "+err.Error())
	case base == systemName:
		return nil, &MissingError{Name: name, Reason: err.Error(), Remedy: "use openssl-3.5.0 or the go stack"}
	}
	return nil, &MissingError{Name: name, Reason: err.Error(), Remedy: fmt.Sprintf("name the right program with `pqlab stack add %s --openssl PATH`", name)}
}

func absent(name string) *MissingError {
	if condaPackages(name) != nil {
		return installable(name, "not installed")
	}
	return &MissingError{
		Name:   name,
		Reason: "no such stack",
		Remedy: fmt.Sprintf("use one from `pqlab stack list` or a full release such as openssl-3.5.0, or register it with `pqlab stack add %s --openssl PATH`", name),
	}
}

func installable(name, reason string) *MissingError {
	remedy := fmt.Sprintf("run `pqlab stack install %s`", name)
	if _, ok := CondaClient(); !ok {
		remedy = "install micromamba, mamba or conda and " + remedy + orOwnBuild(name)
		return &MissingError{Name: name, Reason: reason, Remedy: remedy}
	}
	return &MissingError{Name: name, Reason: reason, Remedy: remedy, Installable: true}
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
	candidates := []string{goName}
	for _, name := range append(recorded, systemName) {
		candidates = append(candidates, name, strings.TrimSuffix(name, oqsSuffix)+oqsSuffix)
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(name string) bool {
		_, err := Find(name)
		return err != nil
	}), nil
}
