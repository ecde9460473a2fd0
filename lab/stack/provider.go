package stack

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/pqlab/pqlab/internal/invoker"
)

// provider is an oqs-provider module that is known to load.
type provider struct {
	path, version, liboqsVersion string
}

const providerFile = "oqsprovider.so"

// moduleFolders are patterns for where packages and upstream's installer put modules.
var moduleFolders = []string{
	"/usr/local/lib*/ossl-modules", "/usr/local/lib/*/ossl-modules",
	"/usr/lib*/ossl-modules", "/usr/lib/*/ossl-modules",
}

var (
	providerBuild = regexp.MustCompile(`OQS Provider v\.?(\S+)`)
	liboqsBuild   = regexp.MustCompile(`liboqs v\.?(\S+)`)
	// loadFailure picks the dynamic loader's reason out of OpenSSL's error stack.
	loadFailure = regexp.MustCompile(`filename\([^)]*\): ([^|]*[^| ])`)
)

func providerCandidates(ownFolder string) []string {
	var paths []string
	if own := filepath.Join(ownFolder, providerFile); ownFolder != "" && exists(own) {
		paths = append(paths, own)
	}
	personal := filepath.Join(invoker.Current().Home, ".local", "lib*", "ossl-modules")
	for _, folder := range append([]string{personal}, moduleFolders...) {
		matches, _ := filepath.Glob(filepath.Join(folder, providerFile)) // a home that is a bad pattern matches nothing
		paths = append(paths, matches...)
	}
	return paths
}

func noProvider(name string) *MissingError {
	return &MissingError{
		Name:   name,
		Reason: "oqs-provider is in none of the usual module folders",
		Remedy: fmt.Sprintf("build it as https://github.com/open-quantum-safe/oqs-provider describes, then run `pqlab stack add %s --provider FILE` with its %s", name, providerFile),
	}
}

// attachProvider loads the module at path or, without one, the first from the
// usual folders that loads.
func (o *openssl) attachProvider(name, path string) error {
	if !o.atLeast(3) {
		return &MissingError{Name: name, Reason: fmt.Sprintf("OpenSSL %s cannot load providers", o.version), Remedy: "use a later release, such as openssl-3.4.1+oqs"}
	}
	candidates := []string{path}
	if path == "" {
		candidates = providerCandidates(o.modulesDir)
	}
	missing := noProvider(name)
	for _, candidate := range candidates {
		loaded, err := o.loadProvider(candidate)
		if err == nil {
			o.provider = loaded
			return nil
		}
		missing.Reason = err.Error()
	}
	return missing
}

func (o *openssl) loadProvider(path string) (provider, error) {
	if !exists(path) {
		return provider{}, fmt.Errorf("the provider %s does not exist", path)
	}
	out, err := o.query("list", "-provider", path, "-providers", "-verbose")
	if err != nil {
		if reason := submatch(loadFailure, err.Error()); reason != "" {
			return provider{}, fmt.Errorf("OpenSSL %s cannot load the provider: %s", o.version, reason)
		}
		return provider{}, fmt.Errorf("OpenSSL %s cannot load the provider %s: %w", o.version, path, err)
	}
	version := submatch(providerBuild, out)
	if version == "" {
		return provider{}, fmt.Errorf("%s is not oqs-provider", path)
	}
	return provider{path: path, version: version, liboqsVersion: submatch(liboqsBuild, out)}, nil
}
