package stack

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/ready"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// A client that pqlab installs lies beside the stacks, and counts once its folder has the mark.
const (
	clientPrefix = "client-"
	completeMark = ".complete"
)

// FoundClient is a ready-made client that this machine has.
type FoundClient struct {
	*ready.Client
	// Release is its title and version, as in "Java 17".
	Path, Release string
	hasQUIC       bool
}

// FindClient takes the program that InstallClient fetched, or else one on PATH.
// Without either it returns an *endpoint.UnsupportedError.
func FindClient(ctx context.Context, c *ready.Client) (*FoundClient, error) {
	var installed []string
	if store, _, err := storeDir(); err == nil && child.Exists(filepath.Join(store, condaFolder, clientPrefix+c.Name, completeMark)) {
		installed = []string{filepath.Join(store, condaFolder, clientPrefix+c.Name, "bin")}
	}
	for _, folder := range append(child.SearchPath(installed, invoker.Current().Home), "/") {
		for _, program := range c.Programs {
			if found := tryClient(ctx, c, filepath.Join(folder, program)); found != nil {
				return found, nil
			}
		}
	}
	return nil, endpoint.Unsupported("the client is not installed", "`pqlab client list` says how to get each")
}

// tryClient returns nil unless the program is there, runs, and is that client.
func tryClient(ctx context.Context, c *ready.Client, path string) *FoundClient {
	ctx, cancel := context.WithTimeout(ctx, endpoint.QueryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, c.AskVersion...)
	cmd.Dir = "/" // a project's folder could choose another release
	child.AsUser(cmd, invoker.Current())
	said, err := child.Output(ctx, cmd, child.Run)
	version := child.Submatch(regexp.MustCompile(c.Version), said)
	if err != nil || version == "" {
		return nil
	}
	return &FoundClient{Client: c, Path: path, Release: c.Title + " " + version, hasQUIC: strings.Contains(said, c.QUICNeeds)}
}

// Argv is its command line, with placeholders.
func (c *FoundClient) Argv(quic bool) ([]string, error) {
	argv := []string{c.Path}
	if user := invoker.Current(); user.UID == 0 {
		argv = append(argv, c.RootArgs...)
	}
	if !quic {
		return slices.Concat(argv, c.Args), nil
	} else if !c.hasQUIC {
		return nil, endpoint.Unsupported(c.Release+" was built without HTTP/3", "put a build that has it on PATH")
	}
	return slices.Concat(argv, c.Args, c.QUICArgs), nil
}

// InstallClient gets a client from conda-forge unless pqlab has done so before, and writes a line of progress to log.
func InstallClient(ctx context.Context, c *ready.Client, log io.Writer) (*FoundClient, error) {
	if c.Conda == "" {
		return nil, endpoint.Unsupported("conda-forge has no "+c.Title, "install your system's package of it, and pqlab finds it on PATH")
	} else if _, ok := CondaClient(); !ok {
		return nil, endpoint.Unsupported("there is no conda client to install "+c.Name+" with", "install micromamba, mamba or conda, or put the program on PATH")
	}
	err := installation{
		name: clientPrefix + c.Name, packages: []string{c.Conda},
		done: func(prefix string) bool { return child.Exists(filepath.Join(prefix, completeMark)) },
		finish: func(_, prefix string) error {
			if tryClient(ctx, c, filepath.Join(prefix, "bin", c.Programs[0])) == nil {
				return fmt.Errorf("conda-forge's %s does not run here, and may need libraries of the system; install your system's package of it", c.Title)
			}
			return invoker.Current().WriteFile(filepath.Join(prefix, completeMark), nil)
		},
	}.run(ctx, log)
	if err != nil {
		return nil, err
	}
	return FindClient(ctx, c)
}
