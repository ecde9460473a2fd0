//go:build linux

package command

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

// A $ or % ahead of the brace marks the program's own variable, as in nginx's ${host}.
var placeholder = regexp.MustCompile(`[$%]?\{(address|port|host|name|cert|key|fallback_cert|fallback_key|root|spki|group|retry|dir|keylog|render:[^{}\n]+)\}`)

// fill replaces a text's placeholders. A rendered file cannot render another.
func (c *Command) fill(text string, mayRender bool) (_ string, failure error) {
	filled := placeholder.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] != '{' || failure != nil || !mayRender && strings.HasPrefix(match, "{render:") {
			return match
		}
		match, failure = c.value(match[1 : len(match)-1])
		return match
	})
	return filled, failure
}

func (c *Command) value(name string) (string, error) {
	addr, credentials := c.end.Addr, c.end.Credentials
	switch name {
	case "address":
		return addr.Addr().String(), nil
	case "port":
		return strconv.Itoa(int(addr.Port())), nil
	case "host":
		return addr.String(), nil
	case "name":
		return credentials.ServerName(), nil
	case "group":
		return c.end.Group, nil
	case "retry":
		return map[bool]string{true: "on", false: "off"}[c.end.Retry], nil
	case "dir":
		return c.private, nil
	case "keylog":
		return c.keyLog.Name(), nil
	case "cert":
		return c.lend("cert.pem", credentials.Cert, credentials.Intermediates)
	case "spki":
		return pins(credentials, c.end.Fallback)
	case "fallback_cert", "fallback_key":
		// Without one, a configuration that names both chains gets the same twice.
		if c.end.Fallback.Cert != "" {
			credentials = c.end.Fallback
		}
		if name == "fallback_key" {
			return c.lend("fallback-key.pem", credentials.Key)
		}
		return c.lend("fallback-cert.pem", credentials.Cert, credentials.Intermediates)
	case "key":
		return c.lend("key.pem", credentials.Key)
	case "root":
		if credentials.Root == "" {
			return "", &endpoint.UnsupportedError{Reason: "a command uses {root}, and the TLS configuration has none", Remedy: "add root to its files, or give it `reissue: same`"}
		}
		return c.lend("root.pem", credentials.Root)
	}
	return c.render(strings.TrimSpace(strings.TrimPrefix(name, "render:")))
}

// pins joins the hashes of the leaves' public keys with commas.
func pins(chains ...pki.Credentials) (string, error) {
	var hashes []string
	for _, credentials := range chains {
		chain, err := credentials.Chain()
		if err != nil {
			return "", err
		} else if len(chain.Sent) > 0 {
			digest := sha256.Sum256(chain.Sent[0].RawSubjectPublicKeyInfo)
			hashes = append(hashes, base64.StdEncoding.EncodeToString(digest[:]))
		}
	}
	return strings.Join(hashes, ","), nil
}

// exceptions fills in what a browser needs to trust each leaf, the fallback under a name of its own.
func (c *Command) exceptions() (*strings.Replacer, error) {
	name, fallback := c.end.Credentials.ServerName(), c.end.Credentials
	if c.end.Fallback.Cert != "" {
		name, fallback = "fallback."+name, c.end.Fallback
	}
	pairs := []string{"{fallback_name}", name}
	for word, credentials := range map[string]pki.Credentials{"{fingerprint}": c.end.Credentials, "{fallback_fingerprint}": fallback} {
		chain, err := credentials.Chain()
		if err != nil {
			return strings.NewReplacer(), err
		}
		pairs = append(pairs, word, strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(chain.Sent[0].Raw)), " ", ":"))
	}
	return strings.NewReplacer(pairs...), nil
}

// lend joins files into one that only the user can read. It skips an empty name.
func (c *Command) lend(name string, sources ...string) (string, error) {
	path := filepath.Join(c.folder, name)
	return path, errors.Join(pki.Concatenate(path, 0o600, sources...), c.user.Own(path))
}

func (c *Command) render(file string) (string, error) {
	template, err := os.ReadFile(within(c.Dir, file))
	if err != nil {
		return "", &endpoint.UnsupportedError{Reason: fmt.Sprintf("{render:%s}: %v", file, rootCause(err)), Remedy: "give its path, absolute or from the grid's folder"}
	}
	text, err := c.fill(string(template), false)
	if err != nil {
		return "", err
	}
	// The copy keeps the name at its end, where programs look for a format.
	rendered, err := os.CreateTemp(c.folder, "*-"+strings.ReplaceAll(filepath.Base(file), "*", ""))
	if err != nil {
		return "", err
	}
	_, err = rendered.WriteString(text)
	return rendered.Name(), errors.Join(err, rendered.Close(), c.user.Own(rendered.Name()))
}
