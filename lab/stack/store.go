package stack

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// The store holds stacks/NAME.json for each stack, and conda/NAME/ for each
// release that pqlab installed. Only a record makes a stack exist.
const (
	recordsFolder = "stacks"
	condaFolder   = "conda"
	recordSuffix  = ".json"
)

// A record says where a stack's files are. An empty field is looked up afresh.
type record struct {
	OpenSSL  string `json:"openssl,omitempty"`
	Provider string `json:"provider,omitempty"`
	Nginx    string `json:"nginx,omitempty"`
	// Installed is true when pqlab made the files, and so may make them again.
	Installed bool `json:"installed,omitempty"`
}

// storeDir returns the store and, when XDG_DATA_HOME puts it elsewhere, the
// usual place. sudo drops that variable, so the usual place wins once it
// exists, and createStore makes it a link.
func storeDir() (dir, link string, err error) {
	if dir := os.Getenv("PQLAB_HOME"); dir != "" {
		dir, err = filepath.Abs(dir)
		return dir, "", err
	}
	var usual string
	if home := invoker.Current().Home; home != "" {
		usual = filepath.Join(home, ".local", "share", "pqlab")
	}
	if data := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(data) && !child.Exists(usual) {
		return filepath.Join(data, "pqlab"), usual, nil
	}
	if usual == "" {
		return "", "", errors.New("there is no home folder to keep stacks in; set PQLAB_HOME to a folder")
	}
	return usual, "", nil
}

// Home is the folder that holds the stacks. It is an error if there is none yet.
func Home() (string, error) {
	dir, _, err := storeDir()
	if err == nil {
		_, err = os.Stat(dir)
	}
	return dir, err
}

func createStore() (string, error) {
	dir, link, err := storeDir()
	if err != nil {
		return "", err
	}
	user := invoker.Current()
	removeDanglingLink(dir)
	for _, folder := range []string{recordsFolder, condaFolder} {
		if err := user.MkdirAll(filepath.Join(dir, folder)); err != nil {
			return "", fmt.Errorf("%w; set PQLAB_HOME to a folder where stacks can be kept", err)
		}
	}
	// A read-only home only means that sudo must be told where the store is.
	if link != "" && user.MkdirAll(filepath.Dir(link)) == nil {
		removeDanglingLink(link)
		if os.Symlink(dir, link) == nil {
			return dir, user.Own(link)
		}
	}
	return dir, nil
}

func removeDanglingLink(path string) {
	if _, err := os.Readlink(path); err == nil && !child.Exists(path) {
		_ = os.Remove(path) // if it stays, the next step reports it
	}
}

func recordPath(store, name string) string {
	return filepath.Join(store, recordsFolder, name+recordSuffix)
}

// readRecord returns the zero record for a name that has none.
func readRecord(name string) (record, error) {
	var saved record
	store, _, err := storeDir()
	if err != nil {
		return saved, nil //nolint:nilerr // without a store nothing is recorded, and system still works
	}
	path := recordPath(store, name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return saved, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &saved)
	}
	if err != nil {
		return saved, &endpoint.MissingError{Name: name, Reason: fmt.Sprintf("cannot read its record: %v", err), Remedy: fmt.Sprintf("delete %s, then install or add it again", path)}
	}
	return saved, nil
}

func writeRecord(store, name string, saved record) error {
	data, err := json.MarshalIndent(saved, "", "  ")
	if err != nil {
		return err
	}
	return invoker.Current().WriteFile(recordPath(store, name), append(data, '\n'))
}

func recordedNames() ([]string, error) {
	store, _, err := storeDir()
	if err != nil {
		return nil, nil //nolint:nilerr // as in readRecord
	}
	entries, err := os.ReadDir(filepath.Join(store, recordsFolder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list stacks: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), recordSuffix); ok {
			names = append(names, name)
		}
	}
	return names, nil
}
