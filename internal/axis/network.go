package axis

import (
	"maps"
	"slices"
)

// NetworkKeys are the axes that a preset of the network axis fills.
var NetworkKeys = []string{"rtt", "bandwidth", "uplink_bandwidth"}

// Networks hold each preset's values for NetworkKeys, as a user would type them. They are WebPageTest's connectivity
// profiles, and for satellite a scenario of draft-kuhn-quic-4-sat-06. docs/grids.md has the references.
var Networks = map[string][]string{
	"cable":      {"28ms", "5Mbit", "1Mbit"},
	"dsl":        {"50ms", "1.5Mbit", "384kbit"},
	"mobile-2g":  {"800ms", "280kbit", "256kbit"},
	"mobile-3g":  {"300ms", "1.6Mbit", "768kbit"},
	"mobile-4g":  {"170ms", "9Mbit", "9Mbit"},
	"mobile-lte": {"70ms", "12Mbit", "12Mbit"},
	"satellite":  {"650ms", "50Mbit", "10Mbit"},
}

var networkNames = slices.Sorted(maps.Keys(Networks))
