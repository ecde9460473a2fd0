package archive

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"strconv"

	"github.com/pqlab/pqlab/internal/secret"
)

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
	sums    sums
	sumsErr error
	// manifest is the latest plan that could be read, and manifestErr the fault of the file planFile.
	manifest    Manifest
	planFile    string
	manifestErr error
}

// readHead fails only for a folder that is no archive this release can read.
func readHead(f folder) (head, error) {
	h := head{planFile: manifestFile}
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
	for _, e := range h.sums.of(planFiles) {
		if h.manifestErr != nil {
			break
		}
		var grown Manifest
		err := f.readJSON(e, &grown)
		if h.planFile, h.manifestErr = e.name, cmp.Or(err, grown.check()); h.manifestErr == nil {
			h.manifest = grown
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
