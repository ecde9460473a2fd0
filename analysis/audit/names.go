package audit

import (
	"cmp"
	"fmt"
	"net/netip"
	"path/filepath"
	"strings"
)

const others = "(others)"

// names spells sites, addresses and files, or numbers them in order of first mention so that none can be told.
type names struct {
	anonymous bool
	numbers   map[string]map[any]int
}

func (n *names) spell(what string, value any) string {
	if !n.anonymous {
		return fmt.Sprint(value)
	} else if n.numbers[what] == nil {
		n.numbers[what] = map[any]int{}
	}
	if n.numbers[what][value] == 0 {
		n.numbers[what][value] = len(n.numbers[what]) + 1
	}
	return fmt.Sprint(what, "-", n.numbers[what][value])
}

func (n *names) file(path string) string { return n.spell("capture", filepath.Base(path)) }

func (n *names) site(s site) string {
	switch {
	case s.name != "":
		return n.spell("name", s.name)
	case !s.address.IsValid():
		return others
	case s.address.Port() == 0:
		return n.spell("client", s.address.Addr())
	}
	return n.spell("server", s.address)
}

func (s site) compare(other site) int {
	return cmp.Or(strings.Compare(s.name, other.name), s.address.Compare(other.address))
}

// The ends of an anonymous ladder, from the ranges that RFC 5737 keeps for documents.
var anonymousClient, anonymousServer = netip.MustParseAddrPort("192.0.2.1:0"), netip.MustParseAddrPort("198.51.100.1:0")
