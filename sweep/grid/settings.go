package grid

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pqlab/pqlab/internal/axis/value"
)

// setting is a key with one value for the whole grid.
type setting struct {
	key  string
	help string
	// fallback is the default, in canonical text.
	fallback string
	// local marks a setting that may change when a sweep resumes.
	local bool
	value.Field[Grid]
}

const pairedKey = "paired"

var settings = []setting{
	{
		key: "warmup", fallback: "10",
		help:  "requests of each profile that run first and are not measured",
		Field: value.At(func(g *Grid) *int { return &g.Warmup }, value.Count(0, maxRequests), 10),
	},
	{
		key: "requests", fallback: "100",
		help:  "measured requests in each profile",
		Field: value.At(func(g *Grid) *int { return &g.Requests }, value.Count(1, maxRequests), 1000),
	},
	{
		key: "batch", fallback: "50",
		help:  "requests in a batch, the unit that is saved and that a resumed sweep skips",
		Field: value.At(func(g *Grid) *int { return &g.Batch }, value.Count(1, maxBatch), 50),
	},
	{
		key: "timeout", fallback: "5s",
		help:  "a request that takes longer is kept as a failure",
		Field: value.At(func(g *Grid) *time.Duration { return &g.Timeout }, value.Timeout, "5s"),
	},
	{
		key: "seed", fallback: "1",
		help:  "seeds the losses and the order of the run",
		Field: value.At(func(g *Grid) *uint64 { return &g.Seed }, value.Seed, 1),
	},
	{
		key: pairedKey, fallback: "true",
		help:  "true gives the configurations under comparison the same random losses, request by request",
		Field: value.At(func(g *Grid) *bool { return &g.Paired }, value.Switch),
	},
	{
		key: "capture", fallback: "slow",
		help:  "whose packets are kept: slow (slow and failed requests, and a few clean ones), all or none",
		Field: value.At(func(g *Grid) *string { return &g.Capture }, value.OneOf("slow", "all", value.None)),
	},
	{
		key: "keep_secrets", fallback: "false",
		help:  "true stores your commands' arguments, and the TLS keys that open what they sent, in the archive",
		Field: value.At(func(g *Grid) *bool { return &g.KeepSecrets }, value.Switch),
	},
	{
		key: "connections", fallback: "2000",
		help:  "the most connections open at once under rate",
		Field: value.At(func(g *Grid) *int { return &g.Connections }, value.Count(1, maxLoadBatch), 2000),
	},
	{
		key: "timings", fallback: "10",
		help:  "how many times openssl speed times a primitive",
		Field: value.At(func(g *Grid) *int { return &g.Timings }, value.Count(1, 1000), 10),
	},
	{
		key: "cliff", fallback: "false",
		help:  "true also finds the room before the first cliff, in each TLS configuration's first profile on each transport",
		Field: value.At(func(g *Grid) *bool { return &g.Cliff }, value.Switch),
	},
	{
		key: "remeasure", fallback: "2", local: true,
		help:  "how many more times a disturbed batch is measured",
		Field: value.At(func(g *Grid) *int { return &g.Remeasure }, value.Count(0, 9), 2),
	},
	{
		key: "lanes", fallback: "auto", local: true,
		help:  "labs that run at once, or auto",
		Field: value.At(func(g *Grid) *int { return &g.Lanes }, value.Or(value.Count(1, 1024), "auto", 0), 1),
	},
}

// Limits on a grid, far above real use. docs/grids.md states them.
const (
	maxBytes = 128 << 10

	// The whole grid, before exclude.
	maxProfiles      = 100_000
	maxBatches       = 500_000 // so that their lines fit an archive's SHA256SUMS
	maxTotalRequests = 1_000_000_000

	maxRequests = 10_000_000
	// maxBatch bounds what a lane holds in memory.
	maxBatch = 100_000
	// maxLoadBatch keeps a batch under load within the client's ports.
	maxLoadBatch = 20_000
	maxRules     = 100
	maxChain     = 8
	maxFileBytes = 16 << 20
)

// checkSize refuses a grid that is too large to plan, before it is expanded.
func (g *Grid) checkSize(cases []gridCase, at places) error {
	var earlier int
	for _, c := range cases {
		profiles := 1
		for _, d := range c.dimensions {
			if profiles *= len(d.choices); earlier+profiles > maxProfiles {
				return d.choices[0].at.Blame(d.Key, fmt.Errorf("takes the grid past %d profiles; use fewer values, or split the grid", maxProfiles))
			}
		}
		earlier += profiles
		if err := g.as(c.seed).checkRequests(earlier, at); err != nil {
			return err
		}
	}
	return nil
}

func (g *Grid) checkRequests(profiles int, at places) error {
	switch {
	case g.Requests+g.Warmup > maxTotalRequests/profiles:
		larger := "requests"
		if g.Warmup > g.Requests {
			larger = "warmup"
		}
		return at[larger].Errorf("%d profiles of %d requests and %d to warm up take the grid past %d requests; lower %s, or split the grid", profiles, g.Requests, g.Warmup, maxTotalRequests, larger)
	case g.Batches() > maxBatches/profiles:
		return cmp.Or(at["requests"], at["batch"]).Errorf("%d profiles of %d batches take the grid past %d batches; raise batch, lower requests, or split the grid", profiles, g.Batches(), maxBatches)
	}
	return nil
}
