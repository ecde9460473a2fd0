package grid

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pqlab/pqlab/lab/stack"
)

// configuration is a value of the tls axis.
type configuration struct {
	at    place
	name  string
	group string
	chain []string
	files Files
	// definition spells out the files, if there are any.
	definition string
}

var (
	classical = configuration{name: "classical", group: "X25519", chain: []string{"rsa2048"}}
	hybrid    = configuration{name: "hybrid", group: "X25519MLKEM768", chain: []string{"rsa2048"}}
	fullPQC   = configuration{name: "fullpqc", group: "MLKEM768", chain: []string{"mldsa65"}}
	presets   = []configuration{classical, hybrid, fullPQC}

	tlsParts          = []string{"group", "cert", "chain"}
	configurationKeys = append(slices.Clip(tlsParts), filesKey)
)

func (c configuration) choice() choice {
	return choice{
		at:   c.at,
		text: fmt.Sprintf("%s (%s, %s%s)", c.name, c.group, chainColumn(c.chain), c.definition),
		set: func(p *Profile) {
			p.TLS, p.Group, p.Chain = c.name, c.group, slices.Clone(c.chain)
			p.Files, p.filesDefinition = c.files, c.definition
		},
	}
}

func tlsChoices(d document) ([]choice, error) {
	configurations, err := tlsConfigurations(d)
	choices := make([]choice, len(configurations))
	for i, c := range configurations {
		choices[i] = c.choice()
	}
	return choices, err
}

func tlsConfigurations(d document) ([]configuration, error) {
	fromFile := []configuration{classical, hybrid}
	if n := d.file.get("tls"); n != nil {
		var err error
		if fromFile, err = d.readTLS(n); err != nil {
			return nil, err
		}
	}
	named := d.flags.get("tls")
	switch parts := hasTLSParts(d.flags); {
	case parts && named != nil:
		return nil, named.at.errorf("already sets the group and the certificate; give either --tls, or --group with --cert or --chain")
	case parts:
		return compose(d.flags)
	case named != nil:
		// The grid's own meaning of a name comes before the preset's.
		return lookUp(named, slices.Concat(fromFile, presets))
	}
	return fromFile, nil
}

func hasTLSParts(n *node) bool {
	return slices.ContainsFunc(tlsParts, func(key string) bool { return n.get(key) != nil })
}

func (d document) readTLS(n *node) ([]configuration, error) {
	var configurations []configuration
	switch {
	case n.kind == list && len(n.items) > 0:
		for _, item := range n.items {
			some, err := d.readTLS(item)
			if err != nil {
				return nil, err
			}
			configurations = append(configurations, some...)
		}
	case n.kind != mapping:
		return lookUp(n, presets)
	case len(n.fields) == 0:
		return nil, n.at.blame("tls", errNoValue)
	case hasTLSParts(n), n.get(filesKey) != nil && n.get(filesKey).get("key") != nil:
		return nil, n.at.errorf(`tls: a configuration needs a name; write "NAME: {group: X25519, cert: rsa2048}" under tls`)
	}
	for _, f := range n.fields {
		c, err := d.readConfiguration(f)
		if err != nil {
			return nil, err
		}
		configurations = append(configurations, c)
	}
	return configurations, nil
}

// lookUp finds the known configurations that n names.
func lookUp(n *node, known []configuration) ([]configuration, error) {
	values, err := n.values("tls")
	if err != nil {
		return nil, err
	}
	var names []string
	for _, c := range known {
		if !slices.Contains(names, c.name) {
			names = append(names, c.name)
		}
	}
	found := make([]configuration, len(values))
	for i, value := range values {
		name := strings.ToLower(value.text)
		if !slices.Contains(names, name) {
			if name, err = oneOf(names...)(value.text); err != nil {
				return nil, value.at.blame("tls", err)
			}
		}
		found[i] = known[slices.IndexFunc(known, func(c configuration) bool { return c.name == name })]
		found[i].at = value.at
	}
	return found, nil
}

// readConfiguration reads "name: {group: G, cert: C}".
func (d document) readConfiguration(f field) (configuration, error) {
	name, err := configurationName(f.key)
	if err != nil {
		return configuration{}, f.at.blame("tls", err)
	}
	c, body := configuration{at: f.at, name: name}, f.value
	if err := body.allowOnly(configurationKeys); err != nil {
		return c, err
	}
	group, cert, chain, files := body.get("group"), body.get("cert"), body.get("chain"), body.get(filesKey)
	switch {
	case cert != nil && chain != nil:
		return c, chain.at.errorf("tls: %s has both cert and chain; keep one", name)
	case files != nil && (cert != nil || chain != nil):
		return c, files.at.errorf("tls: %s has files, which replace cert and chain; keep one", name)
	case group == nil, cert == nil && chain == nil && files == nil:
		return c, f.at.errorf(`tls: %s needs a group and a cert, chain or files; write "%[1]s: {group: X25519, cert: rsa2048}"`, name)
	}
	if c.group, err = parseSingle("group", group, stack.CanonicalGroup); err != nil {
		return c, err
	}
	if files != nil {
		c.chain = []string{filesKey}
		c.files, c.definition, err = d.readFiles(files)
		return c, err
	}
	if chain != nil {
		c.chain, err = readChain(chain)
		return c, err
	}
	leaf, err := parseSingle("cert", cert, stack.CanonicalCert)
	c.chain = []string{leaf}
	return c, err
}

// compose crosses --group with --cert or --chain. What is not given is hybrid's.
func compose(flags *node) ([]configuration, error) {
	groups, chains := []string{hybrid.group}, [][]string{hybrid.chain}
	var at place
	var err error
	switch cert, chain := flags.get("cert"), flags.get("chain"); {
	case cert != nil && chain != nil:
		return nil, chain.at.errorf("replaces --cert; give only one of them")
	case cert != nil:
		at = cert.at
		chains, err = parseEach("cert", cert, chainFromColumn)
	case chain != nil:
		at = chain.at
		chains[0], err = readChain(chain)
	}
	if group := flags.get("group"); group != nil && err == nil {
		if len(chains) == 1 {
			at = group.at
		}
		groups, err = parseEach("group", group, stack.CanonicalGroup)
	}
	if err != nil {
		return nil, err
	}
	var configurations []configuration
	for _, group := range groups {
		for _, chain := range chains {
			name := strings.ToLower(group + "-" + chainColumn(chain))
			for _, preset := range presets {
				if preset.group == group && slices.Equal(preset.chain, chain) {
					name = preset.name
				}
			}
			configurations = append(configurations, configuration{at: at, name: name, group: group, chain: chain})
		}
	}
	return configurations, nil
}

func readChain(n *node) ([]string, error) {
	parts, err := parseEach("chain", n, chainFromColumn)
	chain := slices.Concat(parts...)
	if len(chain) > maxChain {
		return nil, n.at.blame("chain", errLongChain)
	}
	return chain, err
}

var errLongChain = fmt.Errorf("more than %d certificates in a chain; shorten it", maxChain)

func chainColumn(chain []string) string { return strings.Join(chain, "+") }

func chainFromColumn(text string) ([]string, error) {
	if whole, err := stack.CanonicalCert(text); err == nil {
		return []string{whole}, nil // The plus of SPHINCS+ joins nothing.
	}
	chain := strings.Split(text, "+")
	if len(chain) > maxChain {
		return nil, errLongChain
	}
	for i, cert := range chain {
		var err error
		if chain[i], err = stack.CanonicalCert(strings.TrimSpace(cert)); err != nil {
			return nil, err
		}
	}
	return chain, nil
}

// The length is checked apart: a counted repeat of Unicode classes takes 10 ms to compile.
var validName = regexp.MustCompile(`^[\pL\d][\pL\pM\d ._+-]*$`)

const nameRemedy = "use up to 128 letters, digits, spaces and . _ + -"

func isName(text string) bool {
	return validName.MatchString(text) && utf8.RuneCountInString(text) <= 128
}

func configurationName(text string) (string, error) {
	if preset, err := oneOf(classical.name, hybrid.name, fullPQC.name)(text); err == nil {
		return preset, nil
	}
	if !isName(text) {
		return "", errors.New(quote(text) + " cannot name a configuration; " + nameRemedy)
	}
	return strings.ToLower(text), nil
}
