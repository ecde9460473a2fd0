package grid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/internal/axis/value"
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/sweep/grid/internal/tree"
)

// rolloutKeys are the parts of a configuration that let its two ends differ. As flags, they change every configuration.
var rolloutKeys = []string{"offer", "accept", "fallback"}

// readRollout reads a mapping's rolloutKeys into c.
func (d document) readRollout(n *tree.Node, c *configuration) (err error) {
	for key, list := range map[string]*[]string{"offer": &c.offer, "accept": &c.accept} {
		if n.Get(key) == nil {
			continue
		}
		if *list, err = readList(key, n.Get(key), groupsColumn); err != nil {
			return err
		} else if (*list)[0] == value.Same {
			*list = nil
		}
	}
	if slices.Contains(c.accept, endpoint.DefaultOffer) {
		return n.Get("accept").At.Errorf("accept: only a client has a default; list the server's groups")
	}
	switch fallback := n.Get("fallback"); {
	case fallback == nil:
	case strings.EqualFold(fallback.Text, value.None):
		c.fallback, c.fallbackColumn = Certificates{}, ""
	default:
		c.fallback, c.fallbackColumn, err = d.readFallback(fallback, c.certificates)
	}
	return err
}

// groupsColumn reads groups that plus signs join, or colons as OpenSSL has them.
func groupsColumn(text string) (string, error) {
	if word := strings.ToLower(text); word == value.Same || word == endpoint.DefaultOffer {
		return word, nil
	}
	var groups []string
	for spelling := range strings.SplitSeq(strings.ReplaceAll(text, ":", "+"), "+") {
		group, err := algorithm.CanonicalGroup(strings.TrimSpace(spelling))
		if slices.Contains(groups, group) || err != nil {
			return "", cmp.Or(err, fmt.Errorf("%s is repeated; list it once", group))
		}
		groups = append(groups, group)
	}
	return strings.Join(groups, "+"), nil
}

// refuseRollout rejects what lists of groups, TLS 1.2 and ready-made clients cannot do.
func refuseRollout(p Profile, at places) error {
	const old = "tls_version 1.2 has no %s; use tls_version 1.3, or exclude the combination"
	switch {
	case p.HRR && (p.Offer != nil || p.Accept != nil):
		return at["hrr"].Errorf("hrr chooses the groups itself, and tls %s lists them; leave hrr out, and offer first a group that the server does not accept", p.TLS)
	case p.Ready != nil && p.OverQUIC() && p.Ready.QUICArgs == nil:
		return at.culprit("client_command", "transport").Errorf("the ready-made %s has no HTTP/3; use transport tcp, or exclude the combination", p.Ready.Name)
	case !p.TLS12:
	case p.OverQUIC():
		return at.culprit("tls_version", "transport").Errorf(old, "QUIC")
	case p.HRR:
		return at.culprit("tls_version", "hrr").Errorf(old, "HelloRetryRequest")
	case p.Compression:
		return at.culprit("tls_version", "compression").Errorf(old, "certificate compression")
	case p.Session == endpoint.ZeroRTT:
		return at.culprit("tls_version", "session").Errorf(old, "0-RTT")
	}
	return nil
}

// asksClientInVain reports whether a real client would meet a chain that is a stand-in on every stack.
func (p Profile) asksClientInVain() bool {
	return p.Ready != nil && slices.ContainsFunc(p.Reissue, func(name string) bool {
		_, unserved := algorithm.FindKey(name)
		return unserved != nil && name != algorithm.Same
	})
}
