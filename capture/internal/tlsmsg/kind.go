package tlsmsg

import (
	"slices"
	"strings"

	"github.com/pqlab/pqlab/capture/fact"
)

// KindOfHello says whether the last of some ClientHellos had a post-quantum key share, or is known to have had none.
func (s *Summary) KindOfHello(hellos int) (postQuantum, classical bool) {
	shares := s.KeyShares
	if hellos > 1 { // the second has the one that the server asked for
		shares = []string{s.Group}
	}
	postQuantum = slices.ContainsFunc(shares, fact.IsPostQuantum)
	// A hello that was cut, or an unknown group, may hide a key share.
	return postQuantum, hellos > 0 && !postQuantum && s.HelloMissing == 0 &&
		!slices.ContainsFunc(shares, func(name string) bool { return name == "" || strings.HasPrefix(name, "group-") })
}

// AlertName is the name that TLS gives an alert, which QUIC carries in an error code.
func AlertName(code byte) string { return alertName(code) }
