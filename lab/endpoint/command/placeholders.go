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
var placeholder = regexp.MustCompile(`[$%]?\{(address|port|host|name|cert|key|root|spki|group|retry|dir|keylog|render:[^{}\n]+)\}`)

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
		chain, err := credentials.Chain()
		if err != nil {
			return "", err
		}
		digest := sha256.Sum256(chain.Sent[0].RawSubjectPublicKeyInfo)
		return base64.StdEncoding.EncodeToString(digest[:]), nil
	case "key":
		return c.lend("key.pem", credentials.Key)
	case "root":
		if credentials.Root == "" {
			return "", &endpoint.UnsupportedError{Reason: "a command uses {root}, and the TLS configuration has none", Remedy: "add root to its files"}
		}
		return c.lend("root.pem", credentials.Root)
	}
	return c.render(strings.TrimSpace(strings.TrimPrefix(name, "render:")))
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
