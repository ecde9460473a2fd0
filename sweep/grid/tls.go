package grid

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// configuration is a value of the tls axis.
type configuration struct {
	name, group string
	// cert is the column, in which plus signs join a chain.
	cert  string
	files Files
	// definition spells out the files, if there are any.
	definition string
}

var (
	classical = configuration{name: "classical", group: "X25519", cert: "rsa2048"}
	hybrid    = configuration{name: "hybrid", group: "X25519MLKEM768", cert: "rsa2048"}
	fullPQC   = configuration{name: "fullpqc", group: "MLKEM768", cert: "mldsa65"}
	presets   = []choice{classical.choice(tree.Place{}), hybrid.choice(tree.Place{}), fullPQC.choice(tree.Place{})}

	presetNames       = value.OneOf(classical.name, hybrid.name, fullPQC.name)
	tlsParts          = axis.Columns(axis.PartOfTLS)
	configurationKeys = append(tlsParts, filesKey)
)

func (c configuration) choice(at tree.Place) choice {
	return choice{at, c.name, fmt.Sprintf("%s (%s, %s%s)", c.name, c.group, c.cert, c.definition), func(p *Profile) {
		p.TLS, p.Group, p.Chain = c.name, c.group, strings.Split(c.cert, "+")
		p.Files, p.filesDefinition = c.files, c.definition
	}}
}

func (d document) tlsChoices() ([]choice, error) {
	fromFile, err := d.readTLS(cmp.Or(d.file.Get("tls"), &tree.Node{Text: "classical, hybrid"}))
	switch named, parts := d.flags.Get("tls"), hasTLSParts(d.flags); {
	case err != nil:
		return nil, err
	case parts && named != nil:
		return nil, named.At.Errorf("already sets the group and the certificate; give either --tls, or --group with --cert or --chain")
	case parts:
		return compose(d.flags)
	case named != nil:
		// The grid's own meaning of a name comes before the preset's.
		return lookUp(named, slices.Concat(fromFile, presets))
	}
	return fromFile, nil
}

func hasTLSParts(n *tree.Node) bool {
	return slices.ContainsFunc(tlsParts, func(key string) bool { return n.Get(key) != nil })
}

func (d document) readTLS(n *tree.Node) (chosen []choice, err error) {
	switch {
	case n.Kind == tree.List && len(n.Items) > 0:
		for _, item := range n.Items {
			some, err := d.readTLS(item)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, some...)
		}
	case n.Kind != tree.Mapping:
		return lookUp(n, presets)
	case len(n.Fields) == 0:
		return nil, n.At.Blame("tls", tree.ErrNoValue)
	case hasTLSParts(n), n.Get(filesKey) != nil && n.Get(filesKey).Get("key") != nil:
		return nil, n.At.Errorf(`tls: a configuration needs a name; write "NAME: {group: X25519, cert: rsa2048}" under tls`)
	}
	for _, f := range n.Fields {
		c, err := d.readConfiguration(f)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, c.choice(f.At))
	}
	return chosen, nil
}

// lookUp finds the known configurations that n names.
func lookUp(n *tree.Node, known []choice) ([]choice, error) {
	var names []string
	for _, c := range known {
		if !slices.Contains(names, c.column) {
			names = append(names, c.column)
		}
	}
	items, err := n.Values("tls")
	found := make([]choice, len(items))
	for i, item := range items {
		name := strings.ToLower(item.Text)
		if !slices.Contains(names, name) {
			if name, err = tree.One("tls", item, value.OneOf(names...).Parse); err != nil {
				return nil, err
			}
		}
		found[i] = known[slices.IndexFunc(known, func(c choice) bool { return c.column == name })]
		found[i].at = item.At
	}
	return found, err
}

// readConfiguration reads "name: {group: G, cert: C}".
func (d document) readConfiguration(f tree.Field) (c configuration, err error) {
	if c.name, err = configurationName(f.Key); err != nil {
		return c, f.At.Blame("tls", err)
	}
	body := f.Value
	if err := body.AllowOnly(configurationKeys); err != nil {
		return c, err
	}
	group, cert, chain, files := body.Get("group"), body.Get("cert"), body.Get("chain"), body.Get(filesKey)
	switch {
	case cert != nil && chain != nil:
		return c, chain.At.Errorf("tls: %s has both cert and chain; keep one", c.name)
	case files != nil && (cert != nil || chain != nil):
		return c, files.At.Errorf("tls: %s has files, which replace cert and chain; keep one", c.name)
	case group == nil, cert == nil && chain == nil && files == nil:
		return c, f.At.Errorf(`tls: %s needs a group and a cert, chain or files; write "%[1]s: {group: X25519, cert: rsa2048}"`, c.name)
	}
	if c.group, err = tree.One("group", group, algorithm.CanonicalGroup); err != nil {
		return c, err
	}
	switch {
	case files != nil:
		c.cert = filesKey
		c.files, c.definition, err = d.readFiles(files)
	case chain != nil:
		c.cert, err = readChain(chain)
	default:
		c.cert, err = tree.One("cert", cert, algorithm.CanonicalCert)
	}
	return c, err
}

// compose crosses --group with --cert or --chain. What is not given is hybrid's.
func compose(flags *tree.Node) (chosen []choice, err error) {
	groups, chains := []string{hybrid.group}, []string{hybrid.cert}
	var at tree.Place
	switch cert, chain := flags.Get("cert"), flags.Get("chain"); {
	case cert != nil && chain != nil:
		return nil, chain.At.Errorf("replaces --cert; give only one of them")
	case cert != nil:
		at = cert.At
		chains, err = tree.Each("cert", cert, chainColumn)
	case chain != nil:
		at = chain.At
		chains[0], err = readChain(chain)
	}
	if group := flags.Get("group"); group != nil && err == nil {
		if len(chains) == 1 {
			at = group.At
		}
		groups, err = tree.Each("group", group, algorithm.CanonicalGroup)
	}
	for _, group := range groups {
		for _, cert := range chains {
			c := configuration{name: strings.ToLower(group + "-" + cert), group: group, cert: cert}
			for _, preset := range []configuration{classical, hybrid, fullPQC} {
				if preset.group == group && preset.cert == cert {
					c = preset
				}
			}
			chosen = append(chosen, c.choice(at))
		}
	}
	return chosen, err
}

func readChain(n *tree.Node) (string, error) {
	parts, err := tree.Each("chain", n, chainColumn)
	if err != nil {
		return "", err
	}
	return tree.One("chain", &tree.Node{At: n.At, Text: strings.Join(parts, "+")}, chainColumn)
}

func chainColumn(text string) (column string, err error) {
	if whole, err := algorithm.CanonicalCert(text); err == nil {
		return whole, nil // The plus of SPHINCS+ joins nothing.
	}
	chain := strings.Split(text, "+")
	if len(chain) > maxChain {
		return "", fmt.Errorf("more than %d certificates in a chain; shorten it", maxChain)
	}
	for i := 0; i < len(chain) && err == nil; i++ {
		chain[i], err = algorithm.CanonicalCert(strings.TrimSpace(chain[i]))
	}
	return strings.Join(chain, "+"), err
}

// certColumn also reads the column of a configuration with files.
func certColumn(text string) (string, error) {
	if strings.EqualFold(text, filesKey) {
		return filesKey, nil
	}
	return chainColumn(text)
}

// The length is checked apart: a counted repeat of Unicode classes takes 10 ms to compile.
var validName = regexp.MustCompile(`^[\pL\d][\pL\pM\d ._+-]*$`)

// ownName checks a name that the user gives to a thing.
func ownName(thing, text string) (string, error) {
	if !validName.MatchString(text) || utf8.RuneCountInString(text) > 128 {
		return "", fmt.Errorf("%s cannot name a %s; use up to 128 letters, digits, spaces and . _ + -", value.Quote(text), thing)
	}
	return strings.ToLower(text), nil
}

func configurationName(text string) (string, error) {
	if preset, err := presetNames.Parse(text); err == nil {
		return preset, nil
	}
	return ownName("configuration", text)
}
