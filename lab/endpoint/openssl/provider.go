package openssl

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/pqlab/pqlab/internal/invoker"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/internal/child"
)

// provider is an oqs-provider module that is known to load.
type provider struct {
	path, version, liboqsVersion string
}

// ProviderFile is the module's usual name.
const ProviderFile = "oqsprovider.so"

// ModuleFolders are patterns for where packages and upstream's installer put modules.
var ModuleFolders = []string{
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
	if own := filepath.Join(ownFolder, ProviderFile); ownFolder != "" && child.Exists(own) {
		paths = append(paths, own)
	}
	personal := filepath.Join(invoker.Current().Home, ".local", "lib*", "ossl-modules")
	for _, folder := range append([]string{personal}, ModuleFolders...) {
		matches, _ := filepath.Glob(filepath.Join(folder, ProviderFile)) // a home that is a bad pattern matches nothing
		paths = append(paths, matches...)
	}
	return paths
}

// CheckProvider says what to do if none of the usual folders has oqs-provider for a stack.
func CheckProvider(name string) error {
	if len(providerCandidates("")) == 0 {
		return noProvider(name)
	}
	return nil
}

func noProvider(name string) *endpoint.MissingError {
	return &endpoint.MissingError{
		Name:   name,
		Reason: "oqs-provider is in none of the usual module folders",
		Remedy: fmt.Sprintf("build it as https://github.com/open-quantum-safe/oqs-provider describes, then run `pqlab stack add %s --provider FILE` with its %s", name, ProviderFile),
	}
}

// AttachProvider loads the module at path or, without one, the first from the
// usual folders that loads.
func (o *Driver) AttachProvider(path string) error {
	if !o.atLeast(3) {
		return &endpoint.MissingError{Name: o.Name, Reason: fmt.Sprintf("OpenSSL %s cannot load providers", o.version), Remedy: "use a later release, such as openssl-3.4.1+oqs"}
	}
	candidates := []string{path}
	if path == "" {
		candidates = providerCandidates(o.modulesDir)
	}
	missing := noProvider(o.Name)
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

func (o *Driver) loadProvider(path string) (provider, error) {
	if !child.Exists(path) {
		return provider{}, fmt.Errorf("the provider %s does not exist", path)
	}
	out, err := o.query("list", "-provider", path, "-providers", "-verbose")
	if err != nil {
		if reason := child.Submatch(loadFailure, err.Error()); reason != "" {
			return provider{}, fmt.Errorf("OpenSSL %s cannot load the provider: %s", o.version, reason)
		}
		return provider{}, fmt.Errorf("OpenSSL %s cannot load the provider %s: %w", o.version, path, err)
	}
	version := child.Submatch(providerBuild, out)
	if version == "" {
		return provider{}, fmt.Errorf("%s is not oqs-provider", path)
	}
	return provider{path: path, version: version, liboqsVersion: child.Submatch(liboqsBuild, out)}, nil
}
