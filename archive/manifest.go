package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/internal/secret"
)

// MismatchError says that a folder holds the results of another grid.
type MismatchError struct {
	dir         string
	differences []difference
}

// difference is one setting on which two grids disagree. An absent value is empty.
type difference struct{ key, archived, requested string }

func showKey(key string) string { return strings.Trim(strconv.Quote(key), `"`) }

func showValue(value string) string {
	if value == "" {
		return "not set"
	}
	return strconv.Quote(value)
}

// Error names each setting that differs, with both values.
func (e *MismatchError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s holds the results of a different grid:\n", e.dir)
	for _, d := range e.differences {
		fmt.Fprintf(&text, "  %s: %s in the archive, %s now\n", showKey(d.key), showValue(d.archived), showValue(d.requested))
	}
	text.WriteString("give another folder with --out, or restore the archive's values to resume")
	return text.String()
}

// CheckGrid returns a *MismatchError unless the archive holds results of the grid that m describes.
func (a *Archive) CheckGrid(m Manifest) error {
	if found := differences(a.Manifest, m); found != nil {
		return &MismatchError{a.Dir, found}
	}
	return nil
}

func differences(archived, requested Manifest) []difference {
	var found []difference
	archived.Settings, requested.Settings = archived.hashedSettings(), requested.hashedSettings()
	keys := slices.AppendSeq(slices.Collect(maps.Keys(archived.Settings)), maps.Keys(requested.Settings))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if was, now := archived.Settings[key], requested.Settings[key]; was != now {
			found = append(found, difference{key, was, now})
		}
	}
	if found != nil {
		return found
	}
	// Equal settings should give equal plans, but another release may plan otherwise.
	if archived.Seed != requested.Seed {
		return []difference{{"seed", fmt.Sprint(archived.Seed), fmt.Sprint(requested.Seed)}}
	}
	planned := archived.profilesByID()
	for _, now := range requested.Profiles {
		if was := planned[now.ID]; was.size() != now.size() {
			return []difference{{"profile " + now.ID, was.size(), now.size()}}
		}
	}
	return nil
}

func (p Profile) size() string {
	if p.ID == "" {
		return ""
	}
	return fmt.Sprintf("%d requests in %d batches", p.Requests, p.Batches)
}

func (m Manifest) profilesByID() map[string]Profile {
	byID := make(map[string]Profile, len(m.Profiles))
	for _, p := range m.Profiles {
		byID[p.ID] = p
	}
	return byID
}

func (m Manifest) check() error {
	seen := map[string]bool{}
	for _, p := range m.Profiles {
		if err := checkID("profile", p.ID); err != nil {
			return err
		}
		if seen[p.ID] {
			return fmt.Errorf("two profiles have the ID %q", p.ID)
		}
		seen[p.ID] = true
	}
	return nil
}

func encodeJSON(value any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return data.Bytes(), err
}

// head is what every reader starts from: the commit log and the manifest.
// Either may be damaged while the other is of use.
type head struct {
	sums        sums
	sumsErr     error
	manifest    Manifest
	manifestErr error
}

// readHead fails only for a folder that is no archive this release can read.
func readHead(f folder) (head, error) {
	var h head
	log, err := f.read(sumsFile)
	h.sums, h.sumsErr = parseSums(log), err
	data, readErr := f.read(manifestFile)
	listed := h.sums.has(manifestFile)

	// The version is read alone, because a later format may change everything else.
	var version struct{ Format int }
	recognised := json.Unmarshal(data, &version) == nil && version.Format > 0
	switch {
	case !listed && errors.Is(readErr, fs.ErrNotExist):
		return h, fmt.Errorf("%s is %w: it has no %s; name the folder that a sweep wrote", f.Name(), ErrNotArchive, manifestFile)
	case !listed && isNoDamage(readErr):
		return h, fmt.Errorf("cannot read %s: %w", f.Name(), readErr)
	case !listed && !recognised:
		return h, fmt.Errorf("%s is %w: pqlab did not write its %s", f.Name(), ErrNotArchive, manifestFile)
	case readErr != nil:
		h.manifestErr = readErr
	case listed && h.sums.byName[manifestFile] != newEntry(manifestFile, data):
		h.manifestErr = errWrongHash
	case version.Format > FormatVersion:
		return h, fmt.Errorf("%s was %w: its format is version %d, and this release reads up to %d; upgrade pqlab",
			f.Name(), ErrNewerFormat, version.Format, FormatVersion)
	case !recognised:
		h.manifestErr = errors.New("it names no format version")
	default:
		if h.manifestErr = json.Unmarshal(data, &h.manifest); h.manifestErr == nil {
			h.manifestErr = h.manifest.check()
		}
	}
	if h.sumsErr == nil && !listed {
		h.sumsErr = errors.New("it has no line for " + manifestFile)
	}
	return h, nil
}

var (
	quotedArgument = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// argumentList is a command as a setting spells it out.
	argumentList = regexp.MustCompile(fmt.Sprintf(`\[%s(?: %[1]s)*\]`, quotedArgument))
)

// PublicSettings is Settings with a hash in place of each command's arguments,
// unless the grid has keep_secrets. The first release stored them all.
func (m Manifest) PublicSettings() map[string]string {
	if m.Settings["keep_secrets"] == "true" {
		return m.Settings
	}
	return m.hashedSettings()
}

func (m Manifest) hashedSettings() map[string]string {
	settings := maps.Clone(m.Settings)
	for _, key := range []string{"client_command", "server_command", "cases"} {
		if commands, ok := settings[key]; ok {
			settings[key] = argumentList.ReplaceAllStringFunc(commands, hashArguments)
		}
	}
	return settings
}

func hashArguments(list string) string {
	argv := quotedArgument.FindAllString(list, -1)
	for i, quoted := range argv {
		argv[i], _ = strconv.Unquote(quoted) // a malformed one only changes the hash
	}
	return strconv.Quote(argv[0]) + " " + secret.Hash(argv)
}
