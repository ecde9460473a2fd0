package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

const reissueKey = "reissue"

var certificateKeys = []string{"cert", "chain", filesKey, reissueKey}

// Certificates say where a chain comes from: it is made with the algorithms of
// Chain, or read from Files. Reissue, if set, then gives it other algorithms.
type Certificates struct {
	Chain   []string
	Files   Files
	Reissue []string
	// definition spells out the files, if there are any.
	definition string
}

// column is the cert column.
func (c Certificates) column() string { return strings.Join(c.Chain, "+") }

// readCertificates reads the certificateKeys of a mapping. Without cert, chain or files, it takes those of inherited.
func (d document) readCertificates(owner string, n *tree.Node, inherited Certificates) (c Certificates, err error) {
	cert, chain, files := n.Get("cert"), n.Get("chain"), n.Get(filesKey)
	column := filesKey
	var reissue []string
	if asked := n.Get(reissueKey); asked != nil && !strings.EqualFold(asked.Text, value.None) {
		reissue, err = readList(reissueKey, asked, reissueColumn)
	}
	switch {
	case err != nil:
		return c, err
	case cert != nil && chain != nil:
		return c, chain.At.Errorf("tls: %s has both cert and chain; keep one", owner)
	case files != nil && (cert != nil || chain != nil):
		return c, files.At.Errorf("tls: %s has files, which replace cert and chain; keep one", owner)
	case files != nil:
		c.Files, c.definition, err = d.readFiles(files, reissue != nil)
	case chain != nil:
		column, err = readChain(chain)
	case cert != nil:
		column, err = tree.One("cert", cert, algorithm.CanonicalCert)
	default:
		c, column = inherited, inherited.column()
	}
	c.Chain, c.Reissue = strings.Split(column, "+"), reissue
	return c, err
}

// readFallback reads a second chain, as one algorithm or as a mapping, and spells its column.
func (d document) readFallback(n *tree.Node, first Certificates) (c Certificates, column string, err error) {
	if n.Kind != tree.Mapping {
		n = &tree.Node{Fields: []tree.Field{{Key: "chain", At: n.At, Value: n}}}
	} else if len(n.Fields) == 0 {
		return c, "", n.At.Blame("fallback", tree.ErrNoValue)
	}
	if err = n.AllowOnly(certificateKeys); err == nil {
		c, err = d.readCertificates("fallback", n, first)
	}
	if column = c.column(); c.Reissue != nil {
		column += " as " + strings.Join(c.Reissue, "+")
	} else if c.Files == (Files{}) && first.Files != (Files{}) {
		// It must be for the same names as the first.
		first.Reissue = c.Chain
		c = first
	}
	return c, column, err
}

// readList reads a list whose column joins it with plus signs, and checks it as a whole.
func readList(key string, n *tree.Node, canonical func(string) (string, error)) ([]string, error) {
	parts, err := tree.Each(key, n, value.Name.Parse)
	if err != nil {
		return nil, err
	}
	column, err := tree.One(key, &tree.Node{At: n.At, Text: strings.Join(parts, "+")}, canonical)
	return strings.Split(column, "+"), err
}

func readChain(n *tree.Node) (string, error) {
	parts, err := tree.Each("chain", n, chainColumn)
	if err != nil {
		return "", err
	}
	return tree.One("chain", &tree.Node{At: n.At, Text: strings.Join(parts, "+")}, chainColumn)
}

func chainColumn(text string) (string, error) { return algorithmsColumn(text, algorithm.CanonicalCert) }

func algorithmsColumn(text string, canonical func(string) (string, error)) (column string, err error) {
	if whole, err := canonical(text); err == nil {
		return whole, nil // The plus of SPHINCS+ joins nothing.
	}
	chain := strings.Split(text, "+")
	if len(chain) > maxChain {
		return "", fmt.Errorf("more than %d certificates in a chain; shorten it", maxChain)
	}
	for i := 0; i < len(chain) && err == nil; i++ {
		chain[i], err = canonical(strings.TrimSpace(chain[i]))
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

func reissueColumn(text string) (string, error) {
	if strings.EqualFold(text, value.None) {
		return value.None, nil
	}
	column, err := algorithmsColumn(text, algorithm.CanonicalReissue)
	names := strings.Split(column, "+")
	if at := slices.Index(names, algorithm.Merkle); at >= 0 && (at < len(names)-1 || at > 1) {
		err = cmp.Or(err, fmt.Errorf("%s replaces all issuers; write it alone, or after the leaf's algorithm", algorithm.Merkle))
	}
	return column, err
}
