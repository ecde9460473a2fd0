// Package grid reads grid files and profile flags, and expands them to
// profiles. Every key is an entry in the axes or the settings of keys.go: a new
// axis is an entry there and a field of Profile.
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

	"github.com/pqlab/pqlab/internal/expect"
)

// Grid is a checked grid and its profiles.
type Grid struct {
	// Name is the file's name without folder or extension.
	Name string
	// Text is the file as it was typed, in UTF-8.
	Text string
	// Dir is the absolute path of the file's folder or, with no file, of the current one.
	Dir      string
	Warmup   int
	Requests int
	// Batch is the number of requests in a batch.
	Batch   int
	Timeout time.Duration
	Seed    uint64
	// Capture is slow, all or none.
	Capture string
	// KeepSecrets stores commands' arguments, and the keys to their application data.
	KeepSecrets bool
	// Lanes is 0 for auto.
	Lanes int
	// Remeasure is how many more times a disturbed batch may be measured.
	Remeasure int
	// Connections is the most that are open at once under a rate.
	Connections int
	// Timings is how many times a primitive is timed.
	Timings int
	// Profiles is in grid order.
	Profiles []Profile
	// Expect is not among the manifest's settings: another limit is the same grid.
	Expect []expect.Limit

	canonical    map[string]string
	archivedText string
}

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

// LoadBuiltin reads a built-in grid, whatever files are here.
func LoadBuiltin(name string) (*Grid, error) {
	file := builtinFile(name)
	data, err := builtin.ReadFile("builtin/" + file)
	if err != nil {
		return nil, place{source: quote(name)}.errorf("no such built-in grid; %s", suggest(file, Builtins()))
	}
	return parse(file, data, nil)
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
	return parse(file, data, overrides)
}

// FromFlags makes a grid that has no file.
func FromFlags(name string, overrides ...Override) (*Grid, error) {
	flags, err := readFlags(overrides)
	if err != nil {
		return nil, err
	}
	return build(name, "", "", &node{}, flags)
}

// Single makes a grid of one profile, whose every packet is kept.
func Single(name string, overrides ...Override) (*Grid, error) {
	flags, err := readFlags(overrides)
	if err != nil {
		return nil, err
	}
	defaults := &node{kind: mapping}
	for _, o := range []Override{{"tls", "hybrid"}, {"requests", "1"}, {"warmup", "0"}, {"capture", "all"}, {"lanes", "1"}} {
		defaults.fields = append(defaults.fields, field{key: o.Key, value: &node{text: o.Value}})
	}
	g, err := build(name, "", "", defaults, flags)
	if err != nil {
		return nil, err
	}
	for _, a := range axes {
		if values := g.valuesOf(a); len(values) > 1 {
			key := a.key
			if i := slices.IndexFunc(tlsParts, func(part string) bool {
				return flags.get(part) != nil && strings.Contains(flags.get(part).text, ",")
			}); key == "tls" && i >= 0 {
				key = tlsParts[i]
			}
			return nil, flagPlace(key).errorf("has %d values, and a run is one profile; give one, or list them in a grid for `pqlab sweep`", len(values))
		}
	}
	return g, nil
}

// find returns the grid's bytes, and the name by which messages call it.
func find(name string) (string, []byte, error) {
	if name == "" {
		return "", nil, flagPlace("grid").errorf("has no value; give a file, or one of %s", strings.Join(Builtins(), ", "))
	}
	at := place{source: name}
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
			return "", nil, at.errorf("is a folder; give a grid file")
		}
		return "", nil, at.errorf("no such file or built-in grid; %s", suggest(file, Builtins()))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return "", nil, at.errorf("cannot be read (%v); check its path and permissions", pathErr.Err)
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

func parse(file string, data []byte, overrides []Override) (*Grid, error) {
	if len(data) > maxBytes {
		return nil, place{source: file}.errorf("is larger than a grid's limit of %d KiB; check that it is the right file", maxBytes>>10)
	}
	text, err := decode(file, data)
	if err != nil {
		return nil, err
	}
	root, err := parseYAML(file, text)
	if err != nil {
		return nil, err
	}
	for _, f := range root.fields {
		if slices.Contains(configurationKeys, f.key) {
			return nil, f.at.errorf(`%s belongs to a TLS configuration; write "tls: {NAME: {group: X25519, cert: rsa2048}}"`, f.key)
		}
		if !slices.Contains(fileKeys(), f.key) && !isNote(f.key) {
			return nil, unknownKey(f, fileKeys())
		}
	}
	flags, err := readFlags(overrides)
	if err != nil {
		return nil, err
	}
	name := filepath.Base(file)
	// The name becomes a folder under results, so it must not shrink to dots.
	if stem := strings.TrimSuffix(name, filepath.Ext(name)); strings.Trim(stem, ".") != "" {
		name = stem
	}
	return build(name, file, text, root, flags)
}

func unknownKey(f field, known []string) error {
	if strings.ContainsAny(f.key, ":=") {
		return f.at.errorf("unknown key %s; put a colon and a space between a key and its value", quote(f.key))
	}
	return f.at.errorf("unknown key %s; %s", quote(f.key), suggest(f.key, known))
}

func readFlags(overrides []Override) (*node, error) {
	flags := &node{kind: mapping}
	known := slices.DeleteFunc(slices.Concat(fileKeys(), tlsParts), isFileOnly)
	for _, o := range overrides {
		f := field{key: keyName(o.Key), at: flagPlace(o.Key)}
		f.value = flagValue(f.at, o.Value)
		if !slices.Contains(known, f.key) {
			return nil, unknownKey(f, known)
		}
		if flags.get(f.key) != nil {
			return nil, f.at.errorf("is given twice; give it once, with commas between several values")
		}
		flags.fields = append(flags.fields, f)
	}
	return flags, nil
}

// flagValue also takes a list in brackets, as copied from a grid file.
func flagValue(at place, text string) *node {
	text = strings.TrimSpace(plain(text))
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	return &node{at: at, text: text}
}
