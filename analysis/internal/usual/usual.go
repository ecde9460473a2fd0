// Package usual knows the default of each further axis, so that tables, figures
// and the report agree on which are not worth a mention.
package usual

// WireAxis holds what a profile's packets showed in place of what it asked for.
// Since it is an axis, no row pools such a profile with a sound one.
const WireAxis = "wire_instead"

// Configuration names a TLS configuration together with its value on WireAxis.
func Configuration(name, instead string) string {
	if Is(WireAxis, instead) {
		return name
	}
	return name + " [wire: " + instead + "]"
}

// Values holds the condition of an archive that does not have the axis.
var Values = map[string]string{
	"drop": "none", "initcwnd": "10", "icmp": "on", "isolate": "true", "verify": "true",
	"client_stack": "same", "response": "page", "session": "fresh", "workers": "none", "rate": "none",
	"mutual": "false", "hrr": "false", "compression": "false", "client_cpus": "any", "server_cpus": "any", "primitive": "none",
	"network": "none", "path_mtu": "same", "clamp": "false", "mtu_probing": "false", "middlebox": "none", "ip": "4", "congestion": "cubic",
	"bandwidth_mbit": "none", "queue": "100", "jitter_ms": "0", "reorder_pct": "0", "burst": "1",
	"uplink_loss_pct": "same", "uplink_bandwidth_mbit": "same", "uplink_delay_ms": "same",
	"client_command": "none", "server_command": "none", WireAxis: "none",
}

// Is reports whether a further axis is at its default, or unset.
func Is(axis, value string) bool {
	fallback, further := Values[axis]
	return further && (value == "" || value == fallback)
}
