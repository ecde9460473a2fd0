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
	at                     tree.Place
	name, group            string
	offer, accept          []string
	certificates, fallback Certificates
	fallbackColumn         string
}

func lone(name, group, cert string) configuration {
	return configuration{name: name, group: group, certificates: Certificates{Chain: strings.Split(cert, "+")}}
}

var (
	hybrid  = lone("hybrid", "X25519MLKEM768", "rsa2048")
	presets = []configuration{lone("classical", "X25519", "rsa2048"), hybrid, lone("fullpqc", "MLKEM768", "mldsa65")}

	presetNames       = value.OneOf(presets[0].name, presets[1].name, presets[2].name)
	tlsParts          = []string{"group", "cert", "chain"}
	configurationKeys = slices.Concat([]string{"group"}, certificateKeys, rolloutKeys)
)

func (c configuration) choice() choice {
	set := func(p *Profile) {
		p.TLS, p.Group, p.Offer, p.Accept = c.name, c.group, c.offer, c.accept
		p.Chain, p.Files, p.Reissue, p.filesDefinition = c.certificates.Chain, c.certificates.Files, c.certificates.Reissue, c.certificates.definition
		p.Fallback, p.FallbackName = c.fallback, c.fallbackColumn
	}
	var p Profile
	set(&p)
	text := c.group + ", " + c.certificates.column() + c.certificates.definition
	for _, key := range append(rolloutKeys, reissueKey) {
		if column := p.on(key); column != axis.Of(key).Default {
			text += ", " + key + " " + column
		}
	}
	return choice{c.at, c.name, fmt.Sprintf("%s (%s%s)", c.name, text, c.fallback.definition), set}
}

func (d document) tlsChoices() (chosen []choice, err error) {
	configurations, err := d.configurations()
	for i := 0; i < len(configurations) && err == nil; i++ {
		err = d.readRollout(d.flags, &configurations[i])
		chosen = append(chosen, configurations[i].choice())
	}
	return chosen, err
}

func (d document) configurations() ([]configuration, error) {
	fromFile, err := d.readTLS(cmp.Or(d.file.Get("tls"), &tree.Node{Text: "classical, hybrid"}))
	switch named, parts := d.flags.Get("tls"), hasTLSParts(d.flags); {
	case err != nil:
		return nil, err
	case parts && named != nil:
		return nil, named.At.Errorf("already sets the group and the certificate; give either --tls, or --group with --cert or --chain")
	case parts:
		return compose(d.flags)
	case named != nil || d.pickedTLS != nil:
		// The grid's own meaning of a name comes before the preset's.
		return lookUp(cmp.Or(named, d.pickedTLS), slices.Concat(fromFile, presets))
	}
	return fromFile, nil
}

func hasTLSParts(n *tree.Node) bool {
	return slices.ContainsFunc(tlsParts, func(key string) bool { return n.Get(key) != nil })
}

func (d document) readTLS(n *tree.Node) (chosen []configuration, err error) {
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
		chosen = append(chosen, c)
	}
	return chosen, nil
}

// lookUp finds the known configurations that n names.
func lookUp(n *tree.Node, known []configuration) ([]configuration, error) {
	var names []string
	for _, c := range known {
		if !slices.Contains(names, c.name) {
			names = append(names, c.name)
		}
	}
	items, err := n.Values("tls")
	found := make([]configuration, len(items))
	for i, item := range items {
		name := strings.ToLower(item.Text)
		if !slices.Contains(names, name) {
			if name, err = tree.One("tls", item, value.OneOf(names...).Parse); err != nil {
				return nil, err
			}
		}
		found[i] = known[slices.IndexFunc(known, func(c configuration) bool { return c.name == name })]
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
	if c.at = f.At; body.Get("group") == nil || !slices.ContainsFunc(body.Fields, isSource) {
		return c, f.At.Errorf(`tls: %s needs a group and a cert, chain or files; write "%[1]s: {group: X25519, cert: rsa2048}"`, c.name)
	}
	if c.group, err = tree.One("group", body.Get("group"), algorithm.CanonicalGroup); err != nil {
		return c, err
	}
	if c.certificates, err = d.readCertificates(c.name, body, Certificates{}); err != nil {
		return c, err
	}
	err = d.readRollout(body, &c)
	return c, err
}

// compose crosses --group with --cert or --chain. What is not given is hybrid's.
func compose(flags *tree.Node) (chosen []configuration, err error) {
	groups, chains := []string{hybrid.group}, []string{hybrid.certificates.column()}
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
			c := lone(strings.ToLower(group+"-"+cert), group, cert)
			for _, preset := range presets {
				if preset.group == group && preset.certificates.column() == cert {
					c = preset
				}
			}
			c.at = at
			chosen = append(chosen, c)
		}
	}
	return chosen, err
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
