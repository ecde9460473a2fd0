// Package ready holds the ready-made clients: real programs, each with the command
// line that points it at the lab's server and leaves its own defaults alone.
package ready

import (
	_ "embed" // the clients are data
	"slices"
	"sync"

	"go.yaml.in/yaml/v4"
)

// Client is one of them. Its Extras and arguments hold a command's placeholders.
type Client struct {
	// Name is what a grid calls it, and Title what people do.
	Name, Title string
	// Programs are tried in turn on PATH. Conda is its package on conda-forge, if it has one.
	Programs []string
	Conda    string
	// Version is a pattern for the output of AskVersion. A program that does not match is passed over.
	AskVersion []string `yaml:"ask_version"`
	Version    string
	// Heavy says that it takes a core or more to start, and so runs alone.
	Heavy bool
	// Pinned says that it trusts the leaf's key, and so does not verify the chain.
	Pinned bool

	Args []string
	// QUICArgs, if it has any, are added over QUIC. Its version's output must then hold QUICNeeds.
	QUICArgs  []string `yaml:"quic_args"`
	QUICNeeds string   `yaml:"quic_needs"`
	// RootArgs come first where the user is root.
	RootArgs []string `yaml:"root_args"`
	Extras   `yaml:",inline"`
}

// Extras are what a client needs besides its arguments.
type Extras struct {
	Env []string
	// Files are written into {dir}, by name. They may also hold {fingerprint}, {fallback_fingerprint} and {fallback_name}.
	Files map[string]string
	Input string
}

//go:embed clients.yaml
var text []byte

// All lists the clients.
var All = sync.OnceValue(func() (clients []Client) {
	if err := yaml.Unmarshal(text, &clients); err != nil {
		panic(err) // the text is part of the program
	}
	return clients
})

// Names lists what a grid calls them.
func Names() (names []string) {
	for _, c := range All() {
		names = append(names, c.Name)
	}
	return names
}

// Named returns a client, or nil.
func Named(name string) *Client {
	if at := slices.Index(Names(), name); at >= 0 {
		return &All()[at]
	}
	return nil
}
