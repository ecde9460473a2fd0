package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/usual"
	"github.com/pqlab/pqlab/internal/table"
)

var flagUnconfirmed = table.Flag{Name: "unconfirmed",
	Meaning: "the packets show another group, version, session or feature than was asked for; " + usual.WireAxis + " says what."}

// byConfiguration groups the profiles that have one configuration().
var byConfiguration = []axis{{key: "tls"}, {key: usual.WireAxis}}

// asAsked is false for a profile that must not stand for its configuration.
func (p *profile) asAsked() bool { return p.wire.Departed == 0 }

func (p *profile) departs() bool { return !p.asAsked() }

// insteadOnWire is the profile's value on usual.WireAxis.
func (p *profile) insteadOnWire() string {
	return cmp.Or(p.wire.Instead(), usual.Values[usual.WireAxis])
}

// configuration is what a sentence calls the profile's TLS configuration.
func (p *profile) configuration() string { return usual.Configuration(p.on("tls"), p.insteadOnWire()) }

// namesOf lists what some profiles are called, each name once.
func namesOf(profiles []*profile, name func(*profile) string) []string {
	var names []string
	for _, p := range profiles {
		names = append(names, name(p))
	}
	return distinct(names)
}

func (s *Study) wireValidity() validity {
	v := s.flagValidity("The wire shows the group, version, session and features that were asked for", flagUnconfirmed.Name,
		func(p *profile) bool { return p.wire.Seen > 0 })
	departing := where(s.profiles, (*profile).departs)
	if v.fail = len(departing) > 0; v.fail {
		v.detail = fmt.Sprintf("Not measured as asked: %s. The flag unconfirmed marks %s, which no difference uses.",
			listedUpTo(mostConfigurations, namesOf(departing, func(p *profile) string {
				return fmt.Sprintf("%s shows %s on the wire", p.on("tls"), strings.ReplaceAll(p.wire.Instead(), "+", " with "))
			})), profileCount(len(departing)))
	}
	return v
}

// browserSentences say where a user's server keeps its post-quantum group from browsers.
func (s *Study) browserSentences() (sentences []string) {
	for _, p := range where(s.profiles, func(p *profile) bool { return p.asAsked() && postQuantum.MatchString(p.on("group")) }) {
		for _, group := range p.browserGroups {
			if group == "none" {
				sentences = append(sentences, fmt.Sprintf("With %s, %s refuses a client that offers what browsers offer.", p.on("tls"), p.serverName()))
			} else if !postQuantum.MatchString(group) {
				sentences = append(sentences, fmt.Sprintf("With %s, %s gives %s to a client that offers what browsers offer.", p.on("tls"), p.serverName(), group))
			}
		}
	}
	sentences = distinct(sentences)
	return slices.Clip(sentences[:min(len(sentences), mostDiagnoses)])
}
