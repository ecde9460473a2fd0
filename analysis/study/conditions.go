package study

import (
	"math"
	"regexp"
	"slices"

	"github.com/pqlab/pqlab/analysis/internal/lists"
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/axis"
	"github.com/pqlab/pqlab/internal/cause"
)

// PostQuantum matches the name of a post-quantum group or certificate.
var PostQuantum = regexp.MustCompile(`(?i)ml-?kem|ml-?dsa|slh-?dsa`)

// AtDefault reports whether a further axis is at its default, or unset.
func (p *Profile) AtDefault(key string) bool { return axis.AtDefault(key, p.On(key)) }

// Loaded reports whether requests ran at once.
func (p *Profile) Loaded() bool { return !p.AtDefault("workers") || !p.AtDefault("rate") }

// QUIC reports whether the profile ran over QUIC.
func (p *Profile) QUIC() bool { return p.On("transport") == axis.QUIC }

// TCP is the opposite of QUIC.
func (p *Profile) TCP() bool { return !p.QUIC() }

// KeptAlive reports whether requests share a connection, and so send no SYN.
func (p *Profile) KeptAlive() bool { return p.On("session") == "kept-alive" }

// SendsNoRequest reports whether connections end with the handshake.
func (p *Profile) SendsNoRequest() bool { return p.On("response") == "none" }

// Calm reports whether a profile ran a request at a time, at the least loss of its archive.
func (p *Profile) Calm() bool {
	loss := p.Asked("loss_pct")
	return !p.Loaded() && !p.DropsChosen() && (math.IsNaN(loss) || loss <= p.Source.leastLoss)
}

// DropsChosen reports whether the link lost packets by rule, so that its losses are not chance.
func (p *Profile) DropsChosen() bool { return !p.AtDefault("drop") }

// OwnClient is true for a user's program, whose start-up can outweigh all the rest.
func (p *Profile) OwnClient() bool { return p.On("client") == "command" }

// AsAsked is false for a profile that must not stand for its configuration.
func (p *Profile) AsAsked() bool { return p.Wire.Departed == 0 }

// Departs is the opposite of AsAsked.
func (p *Profile) Departs() bool { return !p.AsAsked() }

// AltersPath reports whether the profile breaks or mends its path.
func (p *Profile) AltersPath() bool { return len(p.Altered(axis.Path)) > 0 }

// brokenByPath reports whether the path that was asked for explains a failure.
func (p *Profile) brokenByPath(r *archive.Request) bool {
	return !r.OK && (r.Cause == cause.MTUBlackHole && !p.AtDefault("path_mtu") ||
		r.Cause == cause.ConnectionReset && !p.AtDefault("middlebox") || slices.ContainsFunc(r.Drops, isBlocked))
}

// AtExtremeLoss returns the profiles at the least and at the most loss.
func AtExtremeLoss(profiles []*Profile) (least, most []*Profile) {
	if known := lists.Where(profiles, func(p *Profile) bool { return !math.IsNaN(p.Asked("loss_pct")) }); len(known) > 0 {
		profiles = known
	}
	byLoss := ByAsked("loss_pct")
	low, high := slices.MinFunc(profiles, byLoss), slices.MaxFunc(profiles, byLoss)
	return lists.Where(profiles, func(p *Profile) bool { return byLoss(p, low) == 0 }), lists.Where(profiles, func(p *Profile) bool { return byLoss(p, high) == 0 })
}
