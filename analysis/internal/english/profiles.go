package english

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/analysis/study"
	"github.com/pqlab/pqlab/internal/axis"
)

// Configuration is what a sentence calls the profile's TLS configuration.
func Configuration(p *study.Profile) string { return OnWire(p.On("tls"), p.On(axis.Wire)) }

// Configurations lists what some profiles' configurations are called, each name once.
func Configurations(profiles []*study.Profile) []string {
	return lists.Distinct(lists.Map(profiles, Configuration))
}

// OnWire names a TLS configuration together with what its packets showed instead, if anything.
func OnWire(name, instead string) string {
	if axis.AtDefault(axis.Wire, instead) {
		return name
	}
	return name + " [wire: " + instead + "]"
}

// Setting names a profile among others: its configuration, and its value on
// each axis that tells them apart, except those named.
func Setting(s *study.Study, p *study.Profile, among []*study.Profile, except ...string) string {
	set := lists.Where(s.AxesBut(slices.Concat(axis.Columns(axis.TLS), except, []string{axis.Wire})...), func(key string) bool { return p.On(key) != "" })
	if telling := study.Varying(set, among); len(telling) > 0 {
		return Configuration(p) + " (" + strings.Join(Conditions(p, telling), ", ") + ")"
	}
	return Configuration(p)
}

// Conditions spells a profile's values on some axes, as in "mtu=1280".
func Conditions(p *study.Profile, axes []string) []string {
	return lists.Map(axes, func(key string) string { return key + "=" + cmp.Or(p.On(key), "(unset)") })
}

// LossWords spells a profile's rate of loss.
func LossWords(p *study.Profile) string {
	if p.LossAsymmetric() {
		return p.On("loss_pct") + "% loss (" + p.On("uplink_loss_pct") + "% towards the server)"
	}
	return p.On("loss_pct") + "% loss"
}

// AtLoss is a phrase to follow a noun, or empty where the loss is unknown.
func AtLoss(p *study.Profile) string {
	if p.On("loss_pct") == "" {
		return ""
	}
	return " at " + LossWords(p)
}

// ClientName names the profile's client in a sentence.
func ClientName(p *study.Profile) string {
	if !p.AtDefault("client_command") {
		return "the client " + p.On("client_command")
	}
	stack := p.On("client_stack")
	if p.AtDefault("client_stack") {
		stack = p.On("stack")
	}
	return "pqlab's client on " + stack
}

// ServerName names the profile's server in a sentence.
func ServerName(p *study.Profile) string {
	if !p.AtDefault("server_command") {
		return "the server " + p.On("server_command")
	}
	return "pqlab's server on " + p.On("stack")
}

// MeasureWords spells what Profile.TimesName gives.
var MeasureWords = map[string]string{"connection": "connection time", "ttfb": "time to first byte"}
