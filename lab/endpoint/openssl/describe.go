package openssl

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
	"strings"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/internal/child"
)

var (
	mappedLibrary = regexp.MustCompile(`(?m) (/.*/(libssl|libcrypto|liboqs)\.so[.0-9]*)$`)
	mappedFile    = regexp.MustCompile(`(?m)  (/.*)$`)
)

// Versions gives OpenSSL's, and the provider's if there is one.
func (o *Driver) Versions() endpoint.Versions {
	v := endpoint.Versions{Version: o.version, ProviderVersion: o.provider.version, LiboqsVersion: o.provider.liboqsVersion, Summary: "OpenSSL " + o.version}
	if v.ProviderVersion != "" {
		v.Summary += fmt.Sprintf(", oqs-provider %s, liboqs %s", v.ProviderVersion, v.LiboqsVersion)
	}
	return v
}

// Files has the parts "binary", "provider", "libssl", "libcrypto" and "liboqs",
// bar those that are absent or linked statically.
func (o *Driver) Files(ctx context.Context) (parts map[string]string, loaded []string, err error) {
	o.found.Lock()
	defer o.found.Unlock()
	if o.found.parts == nil {
		memoryMap, err := o.memoryMap(ctx)
		if err != nil {
			return nil, nil, err
		}
		parts = map[string]string{"binary": o.path}
		if o.provider.path != "" {
			parts["provider"] = o.provider.path
		}
		for _, match := range mappedLibrary.FindAllStringSubmatch(memoryMap, -1) {
			parts[match[2]] = match[1]
		}
		loaded = slices.Collect(maps.Values(parts))
		for _, match := range mappedFile.FindAllStringSubmatch(memoryMap, -1) {
			if child.Exists(match[1]) {
				loaded = append(loaded, match[1])
			}
		}
		slices.Sort(loaded)
		o.found.parts, o.found.loaded = parts, slices.Compact(loaded)
	}
	return maps.Clone(o.found.parts), slices.Clone(o.found.loaded), nil
}

// memoryMap shows which libraries the program really loads, whatever its run
// path says. It holds the program still by not draining its output.
func (o *Driver) memoryMap(ctx context.Context) (string, error) {
	const moreThanAPipeHolds = "16777216"
	ctx, cancel := context.WithTimeout(ctx, endpoint.QueryTimeout)
	defer cancel()
	cmd := o.Command("rand", moreThanAPipeHolds).Process(ctx)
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

var keyManagerLine = regexp.MustCompile(`(?m)IDs: \{? *(.*?) *\}? @ (.+)$`)

// Providers is empty before OpenSSL 3, which has none.
func (o *Driver) Providers(ctx context.Context, groups []algorithm.Group, keys []algorithm.Key) (map[string]string, error) {
	if !o.atLeast(3) {
		return nil, nil
	}
	out, err := o.Command("list", "-key-managers").Output(ctx)
	managers, providers := map[string]string{}, map[string]string{}
	for _, match := range keyManagerLine.FindAllStringSubmatch(out, -1) {
		provider := match[2]
		if provider == o.provider.path {
			provider = "oqsprovider"
		}
		for name := range strings.SplitSeq(match[1], ",") {
			managers[algorithm.Fold(name)] = provider
		}
	}
	for _, g := range groups {
		providers[g.Name] = managers[algorithm.Fold(o.keyAlgorithm(g))]
	}
	for _, k := range keys {
		providers[k.Name] = managers[algorithm.Fold(o.signatureAlgorithm(k))]
	}
	return providers, err
}

// TryGroupKey runs `openssl genpkey`.
func (o *Driver) TryGroupKey(ctx context.Context, g algorithm.Group) error {
	name := o.keyAlgorithm(g)
	args := []string{"-algorithm", name}
	if name == "EC" || name == "DH" {
		args = append(args, "-pkeyopt", "group:"+g.Name)
	}
	_, err := o.Command("genpkey", args...).Output(ctx)
	// A key that is only for TLS is made, but has no file format.
	if err != nil && strings.Contains(err.Error(), "Error writing key") {
		return nil
	}
	return err
}
