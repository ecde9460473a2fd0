// Package grid reads grid files and profile flags, and expands them to profiles.
// Every key is an axis of package axis, or an entry in settings.
package grid

import (
	"embed"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/internal/expect"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// Grid is a checked grid and its profiles.
type Grid struct {
	// Name is the file's name without folder or extension.
	Name string
	// Text is the file as it was typed, in UTF-8.
	Text string
	// Dir is the absolute path of the file's folder or, with no file, of the current one.
	Dir string
	// The table of settings describes these.
	Warmup      int
	Requests    int
	Batch       int
	Timeout     time.Duration
	Seed        uint64
	Capture     string
	KeepSecrets bool
	Cliff       bool
	Paired      bool
	// Lanes is 0 for auto.
	Lanes       int
	Remeasure   int
	Connections int
	Timings     int
	// Profiles is in grid order.
	Profiles []Profile
	// Expect is not among the manifest's settings: another limit is the same grid.
	Expect []expect.Limit

	// canonical has the keys that are not at their defaults.
	canonical, defaults map[string]string
	pairedByDefault     bool
	archivedText        string
	// file and overrides are what it was made from.
	file      string
	overrides []Override
}

// Error is a mistake in a grid or a flag.
type Error = tree.Error

// Override replaces a key of a grid with the value of the flag --Key.
// It is an alias, so that package sweep's own Override can be passed.
type Override = struct{ Key, Value string }

//go:embed builtin/*.yaml
var builtin embed.FS

// Builtins lists the file names of the built-in grids.
func Builtins() []string {
	names, _ := fs.Glob(builtin, "builtin/*") // Only a bad pattern fails.
	for i, name := range names {
		names[i] = strings.TrimPrefix(name, "builtin/")
	}
	return names
}

// LoadBuiltin reads a built-in grid to list or print, whatever files are here.
func LoadBuiltin(name string) (*Grid, error) {
	file := builtinFile(name)
	data, err := builtin.ReadFile("builtin/" + file)
	if err != nil {
		return nil, tree.Place{Source: value.Quote(name)}.Errorf("no such built-in grid; %s", value.Suggest(file, Builtins()))
	}
	keys, text, err := readKeys(file, data)
	if err != nil {
		return nil, err
	}
	dir, err := folderOf(file)
	if err != nil {
		return nil, err
	}
	return document{file: keys, flags: &tree.Node{}, dir: dir, unread: true}.build(strings.TrimSuffix(file, ".yaml"), text)
}

func builtinFile(name string) string {
	return strings.TrimSuffix(strings.ToLower(name), ".yaml") + ".yaml"
}

// Load reads a grid file or, where there is none, the built-in grid of that name.
func Load(nameOrPath string, overrides ...Override) (*Grid, error) {
	file, data, err := find(nameOrPath)
	if err != nil {
		return nil, err
	}
	g, err := parse(file, data, overrides)
	if err == nil {
		g.file, g.overrides = file, overrides
	}
	return g, err
}

// FromFlags makes a grid that has no file.
func FromFlags(name string, overrides ...Override) (*Grid, error) {
	g, err := build(name, "", "", &tree.Node{}, overrides)
	if err == nil {
		g.overrides = overrides
	}
	return g, err
}

var singleSettings = []Override{{"requests", "1"}, {"warmup", "0"}, {"capture", "all"}, {"lanes", "1"}}

// Single makes a grid of one profile, whose every packet is kept.
func Single(name string, overrides ...Override) (*Grid, error) {
	defaults := &tree.Node{Kind: tree.Mapping}
	for _, o := range append([]Override{{"tls", "hybrid"}}, singleSettings...) {
		defaults.Fields = append(defaults.Fields, tree.Field{Key: o.Key, Value: &tree.Node{Text: o.Value}})
	}
	g, err := build(name, "", "", defaults, overrides)
	if err != nil {
		return nil, err
	}
	for _, a := range axes {
		values := map[string]bool{}
		for _, p := range g.Profiles {
			values[a.Text(&p.Values)] = true
		}
		if key := a.Key; len(values) > 1 {
			if i := slices.IndexFunc(overrides, func(o Override) bool { return (o.Key == "group" || o.Key == "cert") && strings.Contains(o.Value, ",") }); key == "tls" && i >= 0 {
				key = overrides[i].Key
			}
			return nil, tree.FlagPlace(key).Errorf("has %d values, and a run is one profile; give one, or list them in a grid for `pqlab sweep`", len(values))
		}
	}
	return g, nil
}

// find returns the grid's bytes, and the name by which messages call it.
func find(name string) (string, []byte, error) {
	if name == "" {
		return "", nil, tree.FlagPlace("grid").Errorf("has no value; give a file, or one of %s", strings.Join(Builtins(), ", "))
	}
	at := tree.Place{Source: name}
	data, err := readStart(name)
	info, statErr := os.Stat(name)
	isFolder := statErr == nil && info.IsDir()
	if isFolder || errors.Is(err, fs.ErrNotExist) {
		file := builtinFile(name)
		// "paper" must not run the built-in grid when the user's paper.yaml is here.
		if own, err := os.Stat(name + ".yaml"); err == nil && !own.IsDir() {
			return find(name + ".yaml")
		}
		if data, err := builtin.ReadFile("builtin/" + file); err == nil {
			return file, data, nil
		}
		if isFolder {
			return "", nil, at.Errorf("is a folder; give a grid file")
		}
		return "", nil, at.Errorf("no such file or built-in grid; %s", value.Suggest(file, Builtins()))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", nil, at.Errorf("cannot be read (%v); check its path and permissions", pathErr.Err)
	}
	return name, data, err
}

// readStart reads just enough of a file to tell whether it is too large.
func readStart(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(f, maxBytes+1))
	return data, errors.Join(err, f.Close())
}

// readKeys returns a file's keys and its text.
func readKeys(file string, data []byte) (*tree.Node, string, error) {
	if len(data) > maxBytes {
		return nil, "", tree.Place{Source: file}.Errorf("is larger than a grid's limit of %d KiB; check that it is the right file", maxBytes>>10)
	}
	root, text, err := tree.Read(file, data)
	if err != nil {
		return nil, "", err
	}
	for _, f := range root.Fields {
		if slices.Contains(configurationKeys, f.Key) {
			return nil, "", f.At.Errorf(`%s belongs to a TLS configuration; write "tls: {NAME: {group: X25519, cert: rsa2048}}"`, f.Key)
		}
		if !slices.Contains(fileKeys(), f.Key) && !isNote(f.Key) {
			return nil, "", f.Unknown(fileKeys())
		}
	}
	return root, text, nil
}

func parse(file string, data []byte, overrides []Override) (*Grid, error) {
	root, text, err := readKeys(file, data)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(file)
	// The name becomes a folder under results, so it must not shrink to dots.
	if stem := strings.TrimSuffix(name, filepath.Ext(name)); strings.Trim(stem, ".") != "" {
		name = stem
	}
	return build(name, file, text, root, overrides)
}

// fileKeys lists the keys at the top of a grid file.
func fileKeys() (keys []string) {
	for _, a := range axes {
		if !a.Has(axis.PartOfTLS) {
			keys = append(keys, a.Key)
		}
	}
	for _, s := range settings {
		keys = append(keys, s.key)
	}
	return append(keys, casesKey, excludeKey, expectKey)
}

// isNote reports whether a key is the user's own, such as a home for anchors.
func isNote(key string) bool { return strings.HasPrefix(key, "x-") || key == "$schema" }

func readFlags(overrides []Override) (*tree.Node, error) {
	flags := &tree.Node{Kind: tree.Mapping}
	// These have more structure than a flag can hold.
	known := slices.DeleteFunc(slices.Concat(fileKeys(), tlsParts, rolloutKeys), func(key string) bool {
		return key == casesKey || key == excludeKey || key == expectKey || key == "server_command"
	})
	for _, o := range overrides {
		at := tree.FlagPlace(o.Key)
		f := tree.Field{Key: keyName(o.Key), At: at, Value: tree.FromFlag(at, o.Value)}
		if !slices.Contains(known, f.Key) {
			return nil, f.Unknown(known)
		}
		if flags.Get(f.Key) != nil {
			return nil, f.At.Errorf("is given twice; give it once, with commas between several values")
		}
		flags.Fields = append(flags.Fields, f)
	}
	return flags, nil
}
