package stack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/internal/child"
)

var (
	// noSuchPackage matches how the clients say that a version does not exist.
	noSuchPackage = regexp.MustCompile(`(openssl|nginx).* does not exist|nothing provides requested (openssl|nginx)|PackagesNotFound`)
	unsolvable    = regexp.MustCompile(`Could not solve|Unsatisfiable`)
	// rootCause matches the line worth showing. The clients end with general advice.
	rootCause = regexp.MustCompile(`(?:Download error|Conda\w*Error).*`)
)

// Install gets nginx or an OpenSSL release from conda-forge unless it is here,
// and writes a line of progress to log. For a +oqs name it installs the release
// alone, and returns a *MissingError if there is no provider to go with it.
func Install(ctx context.Context, name string, log io.Writer) (*Stack, error) {
	name, err := CanonicalName(name)
	if err != nil {
		return nil, err
	}
	found, err := Find(name)
	base := strings.TrimSuffix(name, oqsSuffix)
	if err == nil || condaPackages(base) == nil {
		return found, err
	}
	if log == nil {
		log = io.Discard
	}
	if err := installRelease(ctx, base, log); err != nil {
		return nil, err
	}
	return Find(name)
}

func installRelease(ctx context.Context, name string, log io.Writer) error {
	found := func(string) bool {
		_, err := Find(name)
		return err == nil
	}
	if found("") {
		return nil
	} else if _, ok := CondaClient(); !ok {
		return installable(name, "found no conda client to install it with")
	}
	return installation{name: name, packages: condaPackages(name), done: found, finish: func(store, prefix string) error {
		saved := record{OpenSSL: filepath.Join(prefix, "bin", "openssl"), Installed: true}
		if isNginx(name) {
			saved.Nginx = filepath.Join(prefix, "sbin", "nginx") // bin/nginx is a script that sets its own prefix
		}
		if _, err := resolve(name, saved); err != nil {
			return err
		}
		return writeRecord(store, name, saved)
	}}.run(ctx, log)
}

// installation is a folder of the store that a conda client fills.
type installation struct {
	name     string
	packages []string
	// done reports whether it is there already. finish checks the files, and makes them count.
	done   func(prefix string) bool
	finish func(store, prefix string) error
}

func (in installation) run(ctx context.Context, log io.Writer) error {
	client, _ := CondaClient() // the caller has found one
	store, err := createStore()
	if err != nil {
		return err
	}
	// One lock for all, since they share the client's package cache.
	lock, err := child.Lock(ctx, filepath.Join(store, "install.lock"), func() {
		fmt.Fprintln(log, "Waiting for another pqlab to finish installing")
	})
	if err != nil {
		return fmt.Errorf("install %s: %w", in.name, err)
	}
	defer func() { _ = lock.Close() }()
	prefix := filepath.Join(store, condaFolder, in.name)
	if in.done(prefix) {
		return nil
	}
	// conda writes the prefix into the binaries, so it cannot be built aside and
	// renamed. The record is removed first and written last instead.
	if err := os.Remove(recordPath(store, in.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	fmt.Fprintf(log, "Installing %s from conda-forge with %s into %s\n", in.name, client, prefix)
	if err = in.runConda(ctx, client, prefix, lock); err == nil {
		err = in.finish(store, prefix)
	}
	if err != nil {
		_ = os.RemoveAll(prefix) // what stays has no record, and the next install clears it
	}
	return err
}

func (in installation) runConda(ctx context.Context, client, prefix string, lock *os.File) error {
	name, args := in.name, []string{"create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	cmd := exec.CommandContext(ctx, client, append(args, in.packages...)...)
	program, _, _ := strings.Cut(name, "-")
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.Dir = filepath.Dir(prefix)
	// Should a helper of the client outlive pqlab, it keeps the next install out.
	cmd.ExtraFiles = []*os.File{lock}
	child.AsUser(cmd, invoker.Current())
	switch err := child.Run(cmd); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case noSuchPackage.Match(output.Bytes()):
		return &endpoint.MissingError{
			Name:   name,
			Reason: "conda-forge has no such release for this machine",
			Remedy: fmt.Sprintf("see `%s search -c conda-forge %s`%s", filepath.Base(client), program, orOwnBuild(name)),
		}
	case isNginx(name) && unsolvable.Match(output.Bytes()):
		return &endpoint.MissingError{Name: name, Reason: "conda-forge has no build of it for OpenSSL 3.5 or later", Remedy: "use the stack nginx, which takes the latest"}
	default:
		said := cmp.Or(rootCause.FindString(output.String()), output.String())
		return fmt.Errorf("install %s: %s failed (%w); check that it can reach conda-forge, then try again", name, client, child.WithOutput(err, said))
	}
}
