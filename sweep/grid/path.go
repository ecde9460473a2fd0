package grid

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab"
)

const (
	same = "same"
	// minIPv6MTU is the least that an IPv6 path may carry (RFC 8200, section 5).
	minIPv6MTU = 1280
)

// pathAxes describe the path, beyond its round trip and its loss.
var pathAxes = []axis{
	{
		key: "network", fallback: none,
		help:  "a preset for rtt and both bandwidths: " + strings.Join(networkNames(), ", "),
		codec: bind(func(p *Profile) *string { return &p.Network }, wordOrNone(networkNames()...), orNone),
	},
	{
		key: "path_mtu", fallback: same,
		help:  "the largest packet that the path carries, in bytes, where that is less than mtu",
		codec: bindCountOr(same, func(p *Profile) *int { return &p.PathMTU }, mtuSize),
	},
	{
		key: "icmp", fallback: "on",
		help:  "on reports a packet above path_mtu to its sender; off drops it silently",
		codec: bind(func(p *Profile) *bool { return &p.ICMP }, boolean, either("on", "off")),
	},
	{
		key: "clamp", fallback: "false",
		help:  "true makes the path lower each SYN's MSS to fit path_mtu",
		codec: bind(func(p *Profile) *bool { return &p.Clamp }, boolean, strconv.FormatBool),
	},
	{
		key: "mtu_probing", fallback: "false",
		help:  "true lets both hosts try smaller segments when large ones vanish",
		codec: bind(func(p *Profile) *bool { return &p.MTUProbing }, boolean, strconv.FormatBool),
	},
	{
		key: "middlebox", fallback: none,
		help:  "drop or reset breaks a ClientHello that spans segments",
		codec: bind(func(p *Profile) *string { return &p.Middlebox }, wordOrNone("drop", "reset"), orNone),
	},
	{
		key: "ip", fallback: "4",
		help:  "IP version: 4 or 6",
		codec: bind(func(p *Profile) *bool { return &p.IPv6 }, isIPv6, either("6", "4")),
	},
	{
		key: "congestion", fallback: "cubic",
		help:  "congestion control of both hosts, such as cubic, reno or bbr",
		codec: bind(func(p *Profile) *string { return &p.Congestion }, congestion, verbatim),
	},
	{
		key: "bandwidth", column: "bandwidth_mbit", fallback: none, unit: "Mbit",
		help:  "the path's rate in bits a second, such as 10Mbit or 500kbit",
		codec: bind(func(p *Profile) *float64 { return &p.Bandwidth }, bandwidth, megabits),
	},
	{
		key: "queue", fallback: "100",
		help:  "packets that may wait for the bandwidth, in each direction",
		codec: bind(func(p *Profile) *int { return &p.Queue }, wholeNumber(1, 10_000, "p", "packet", "packets"), strconv.Itoa),
	},
	{
		key: "jitter", column: "jitter_ms", fallback: "0", unit: "ms",
		help:  "the most by which a packet's delay varies either way, such as 5ms",
		codec: bind(func(p *Profile) *time.Duration { return &p.Jitter }, roundTrip, milliseconds),
	},
	{
		key: "reorder", column: "reorder_pct", fallback: "0", unit: "%",
		help:  "packets that skip the delay and overtake others, such as 1%",
		codec: bind(func(p *Profile) *float64 { return &p.Reorder }, fraction, percent),
	},
	{
		key: "burst", fallback: "1", fractional: true,
		help:  "mean length of a run of losses, in packets; 1 is independent loss",
		codec: bind(func(p *Profile) *float64 { return &p.Burst }, burst, shortest),
	},
	{
		key: "uplink_loss", column: "uplink_loss_pct", fallback: same, unit: "%",
		help:  "packet loss towards the server, where it is not that of --loss",
		codec: bindUplink(func(p *Profile) **float64 { return &p.UplinkLoss }, fraction, percent),
	},
	{
		key: "uplink_bandwidth", column: "uplink_bandwidth_mbit", fallback: same, unit: "Mbit",
		help:  "the rate towards the server, where it is not that of --bandwidth",
		codec: bindUplink(func(p *Profile) **float64 { return &p.UplinkBandwidth }, bandwidth, megabits),
	},
	{
		key: "uplink_delay", column: "uplink_delay_ms", fallback: same, unit: "ms",
		help:  "the part of rtt spent towards the server, where it is not half",
		codec: bindUplink(func(p *Profile) **time.Duration { return &p.UplinkDelay }, roundTrip, milliseconds),
	},
}

// LabConfig describes the profile's lab. Its Link is as asked, and may be "auto".
func (p Profile) LabConfig() lab.Config {
	down := lab.Impairment{
		Delay: p.RTT / 2, Jitter: p.Jitter, Reorder: p.Reorder,
		Loss: p.Loss, Burst: p.Burst, Rate: p.Bandwidth, Queue: p.Queue,
	}
	up := down
	if p.UplinkLoss != nil {
		up.Loss = *p.UplinkLoss
	}
	if p.UplinkBandwidth != nil {
		up.Rate = *p.UplinkBandwidth
	}
	if p.UplinkDelay != nil {
		up.Delay, down.Delay = *p.UplinkDelay, p.RTT-*p.UplinkDelay
	}
	return lab.Config{
		Link: p.Link, Layout: p.Layout, MTU: p.MTU, InitCwnd: p.InitCwnd, Congestion: p.Congestion,
		PathMTU: p.PathMTU, NoICMP: !p.ICMP, ClampMSS: p.Clamp, MTUProbing: p.MTUProbing,
		Middlebox: p.Middlebox, IPv6: p.IPv6, ToServer: up, ToClient: down,
	}
}

// bindUplink binds a value that is nil where it is the same as the other direction's.
func bindUplink[T any](field func(*Profile) **T, parse func(string) (T, error), format func(T) string) codec[Profile] {
	return bind(field,
		func(text string) (value *T, err error) {
			if !strings.EqualFold(text, same) {
				value = new(T)
				*value, err = parse(text)
			}
			return value, err
		},
		func(value *T) string {
			if value == nil {
				return same
			}
			return format(*value)
		})
}

// wordOrNone parses one of some words, or none as "".
func wordOrNone(words ...string) func(string) (string, error) {
	parse := oneOf(append([]string{none}, words...)...)
	return func(text string) (string, error) {
		word, err := parse(text)
		if word == none {
			word = ""
		}
		return word, err
	}
}

func orNone(word string) string { return cmp.Or(word, none) }

func either(yes, no string) func(bool) string {
	return func(value bool) string {
		if value {
			return yes
		}
		return no
	}
}

func shortest(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

var mtuSize = wholeNumber(576, 9000, "b", "byte", "bytes")

func isIPv6(text string) (bool, error) {
	version := strings.TrimPrefix(strings.TrimPrefix(noSeparators.Replace(strings.ToLower(text)), "ip"), "v")
	if version != "4" && version != "6" {
		return false, fmt.Errorf("%s is not an IP version; write 4 or 6", quote(text))
	}
	return version == "6", nil
}

var congestionName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,14}$`)

// congestion checks only the name's form, since a grid may run on another kernel.
func congestion(text string) (string, error) {
	name := strings.ToLower(text)
	if !congestionName.MatchString(name) {
		return "", fmt.Errorf("%s does not name a congestion control; write a name such as cubic, reno or bbr", quote(text))
	}
	return name, nil
}

var (
	bitRate  = regexp.MustCompile(`^(.*?)([kKmMgG]?)(?:(?i:bits?(?:/s|/sec|ps)?)|b(?i:ps|/s))$`)
	byteRate = regexp.MustCompile(`(?:B|(?i:bytes?))(?i:ps|/s|/sec)?$`)
	prefixes = map[string]int64{"": 1, "k": 1e3, "m": 1e6, "g": 1e9}
)

// bandwidth returns whole bits a second, or 0 for no limit.
func bandwidth(text string) (float64, error) {
	const example = "10Mbit or 500kbit"
	if strings.EqualFold(text, none) || strings.EqualFold(text, "unlimited") {
		return 0, nil
	}
	match := bitRate.FindStringSubmatch(text)
	switch {
	case match == nil && byteRate.MatchString(text):
		return 0, fmt.Errorf("%s may be bytes or bits a second; write bits, as in %s", quote(text), example)
	case match == nil:
		return 0, fmt.Errorf("%s is not a bandwidth; give it with its unit, as in %s, or none", quote(text), example)
	}
	number, unit, err := quantity(strings.TrimSpace(match[1]), "write a value such as "+example)
	if err != nil {
		return 0, err
	}
	if unit != "" {
		return 0, fmt.Errorf("%s has an unknown unit; use kbit, Mbit or Gbit", quote(text))
	}
	rate, _ := number.Mul(number, big.NewRat(prefixes[strings.ToLower(match[2])], 1)).Float64()
	if rate < 1e3 || rate > 100e9 {
		return 0, fmt.Errorf("%s is out of range; give 1kbit to 100Gbit, or none", quote(text))
	}
	return math.Round(rate), nil
}

func megabits(rate float64) string {
	if rate == 0 {
		return none
	}
	return decimal(big.NewRat(int64(rate), 1e6))
}

func burst(text string) (float64, error) {
	number, unit, err := quantity(text, "give 1 to 1000 packets")
	if err != nil {
		return 0, err
	}
	length, _ := number.Float64()
	if length < 1 || length > 1000 || unit != "" && unit != "packet" && unit != "packets" {
		return 0, fmt.Errorf("%s is not the mean length of a run of losses; give 1 to 1000 packets", quote(text))
	}
	return length, nil
}
