package child

import (
	"os"
	"path/filepath"
	"slices"
)

// SearchPath is where a user's programs are looked for, after the first folders. It makes up for those that sudo takes out of PATH.
func SearchPath(first []string, home string) (path []string) {
	for _, dir := range slices.Concat(first, filepath.SplitList(os.Getenv("PATH")),
		[]string{filepath.Join(home, ".local", "bin"), filepath.Join(home, "bin"), "/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}) {
		if filepath.IsAbs(dir) && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	return path
}
