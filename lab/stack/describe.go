package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"runtime"
	"slices"
)

// Info identifies exactly what a stack runs.
type Info struct {
	// Version is OpenSSL's or Go's. For nginx it reads "3.5.0 (nginx 1.28.0)".
	Name, Version, ProviderVersion, LiboqsVersion string
	// SHA256 maps "binary", "libssl", "libcrypto", "provider", "liboqs" and "nginx"
	// to hashes in hex. A part that is absent or linked statically has no entry.
	SHA256 map[string]string
}

var (
	mappedLibrary = regexp.MustCompile(`(?m) (/.*/(libssl|libcrypto|liboqs)\.so[.0-9]*)$`)
	mappedFile    = regexp.MustCompile(`(?m)  (/.*)$`)
)

// Describe returns the stack's versions and the hashes of its files.
func (s *Stack) Describe(ctx context.Context) (Info, error) {
	info := Info{Name: s.Name, Version: runtime.Version(), SHA256: map[string]string{}}
	if o := s.openssl; o != nil {
		info.Version, info.ProviderVersion, info.LiboqsVersion = o.version, o.provider.version, o.provider.liboqsVersion
	}
	if s.nginx != nil {
		info.Version += " (nginx " + s.nginx.version + ")"
	}
	files, err := s.files(ctx)
	if err != nil {
		return Info{}, fmt.Errorf("describe stack %s: %w", s.Name, err)
	}
	prints := map[string]fingerprint{}
	for part, path := range files {
		if prints[part], err = takeFingerprint(path); err != nil {
			return Info{}, fmt.Errorf("describe stack %s: %w", s.Name, err)
		}
		info.SHA256[part] = prints[part].sha256
	}
	s.described.Lock()
	defer s.described.Unlock()
	s.described.parts = prints
	return info, nil
}

func (s *Stack) files(ctx context.Context) (map[string]string, error) {
	o := s.openssl
	if o == nil {
		executable, err := os.Executable()
		return map[string]string{"binary": executable}, err
	}
	s.found.Lock()
	defer s.found.Unlock()
	if s.found.files != nil {
		return s.found.files, nil
	}
	files := map[string]string{"binary": o.path}
	if o.provider.path != "" {
		files["provider"] = o.provider.path
	}
	if s.nginx != nil {
		files["nginx"] = s.nginx.path
	}
	memoryMap, err := o.memoryMap(ctx)
	for _, match := range mappedLibrary.FindAllStringSubmatch(memoryMap, -1) {
		files[match[2]] = match[1]
	}
	if err == nil {
		s.found.files, s.found.loaded = files, slices.Collect(maps.Values(files))
		for _, match := range mappedFile.FindAllStringSubmatch(memoryMap, -1) {
			if exists(match[1]) {
				s.found.loaded = append(s.found.loaded, match[1])
			}
		}
		slices.Sort(s.found.loaded)
		s.found.loaded = slices.Compact(s.found.loaded)
	}
	return files, err
}

// Programs lists the programs and libraries that the stack's endpoints load, besides pqlab itself.
func (s *Stack) Programs(ctx context.Context) ([]string, error) {
	if _, err := s.files(ctx); err != nil {
		return nil, fmt.Errorf("find the files of stack %s: %w", s.Name, err)
	}
	return slices.Clone(s.found.loaded), nil
}

// memoryMap shows which libraries the program really loads, whatever its run
// path says. It holds the program still by not draining its output.
func (o *openssl) memoryMap(ctx context.Context) (string, error) {
	const moreThanAPipeHolds = "16777216"
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cmd := o.command("rand", moreThanAPipeHolds).process(ctx)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer func() {
		cancel()
		_ = cmd.Wait() // it reports the kill
	}()
	if _, err := io.ReadFull(out, make([]byte, 1)); err != nil {
		return "", fmt.Errorf("%s rand wrote nothing: %w", o.path, err)
	}
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", cmd.Process.Pid))
	if errors.Is(err, fs.ErrNotExist) && runtime.GOOS != "linux" {
		return "", nil
	}
	return string(data), err
}
