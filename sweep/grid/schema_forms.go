package grid

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// form is what one value of a key looks like to an editor. Its Pattern is
// in lower case and has no anchors, until it becomes a schema.
type form schema

// forms has an entry for every axis and setting. Tests hold each to its key's parser.
var forms = map[string]form{
	"stack":        nameForm("openssl-3.5.0", "openssl-3.4.1+oqs", "nginx", "system", "go"),
	"client_stack": nameForm(same, "openssl-3.5.0", "go"),
	"tls":          wordForm(classical.name, hybrid.name, fullPQC.name),
	"group":        nameForm("X25519", "X25519MLKEM768", "MLKEM768", "P-256"),
	"cert":         nameForm("rsa2048", "ecdsa-p256", "mldsa44", "mldsa65", "mldsa87"),
	"mtu":          countForm(576, 9000, 1500, 1400, 1280),
	"rtt":          delayForm("0ms", "50ms"),
	"loss":         percentForm("0%", "0.5%"),
	"repeats":      countForm(1, maxRepeats, 2),
	"link":         wordForm("auto", "builtin", "netem"),
	"layout":       wordForm("routed", "direct"),
	"client":       wordForm("s_client", "persistent").or(spelled(commandClient)),
	"initcwnd":     countForm(1, 1000, 10, 20),
	"isolate":      switchForm(),
	"verify":       switchForm(),
	"drop":         textForm(`none|(syn|synack|(client|server)-)[^,]*`, none, "syn", "syn+synack", "server-data:3"),
	"response":     numberForm(1, maxResponse, `((k|m|g)i?)?b?|bytes?`, "page", none, "10kB").or("page|none"),
	"session":      wordForm("fresh", "resumed", "0rtt", "kept-alive").or(spelled("keepalive")).or(`[^,]*(\d|%|t)[-_ ]*resumed`, "80% resumed"),
	"workers":      countForm(1, maxWorkers, 10).or(none, none),
	"rate":         numberForm(0.01, maxRate, `(rps|hz|(r|req|requests)?\s*(/|per\s)\s*(s|sec|second))?`, "300/s").or(none, none),
	"mutual":       switchForm(),
	"hrr":          switchForm(),
	"compression":  switchForm(),
	"client_cpus":  cpuForm(),
	"server_cpus":  cpuForm(),
	"primitive":    wordForm(none, "group", "cert"),

	"network":          wordForm(append([]string{none}, networkNames()...)...),
	"path_mtu":         countForm(576, 9000, 1280).or(same, same),
	"icmp":             switchForm(),
	"clamp":            switchForm(),
	"mtu_probing":      switchForm(),
	"middlebox":        wordForm(none, "drop", "reset"),
	"ip":               countForm(4, 6, 4, 6).or(`(ip)?[-_ ]*v?[-_ ]*[46]`),
	"congestion":       nameForm("cubic", "reno", "bbr"),
	"bandwidth":        bandwidthForm(),
	"queue":            countForm(1, 10_000, 100),
	"jitter":           delayForm("5ms"),
	"reorder":          percentForm("1%"),
	"burst":            numberForm(1, 1000, `(packets?)?`, 1, 2.5),
	"uplink_loss":      percentForm("1%").or(same, same),
	"uplink_bandwidth": bandwidthForm().or(same, same),
	"uplink_delay":     delayForm("20ms").or(same, same),

	"client_command": nameForm([]any{"curl", "-s", "--cacert", "{root}", "--connect-to", "::{host}", "https://{name}:{port}/"}, keyed{none: none, "mine": []any{"./client", "{address}"}}),
	"server_command": nameForm([]any{"nginx", "-p", "{dir}", "-c", "{render:nginx.conf}"}),

	"warmup":       countForm(0, maxRequests, 10),
	"requests":     countForm(1, maxRequests, 1000),
	"batch":        countForm(1, maxBatch, 50),
	"timeout":      textForm(numberPattern+timeUnitPattern, "5s").or(longTimePattern),
	"seed":         countForm(0, math.Inf(1), 1).or(`0(x|o|b)[\dA-Fa-f_]+`),
	"keep_secrets": switchForm(),
	"capture":      wordForm("slow", "all", none),
	"connections":  countForm(1, maxLoadBatch, 2000),
	"timings":      countForm(1, maxRepeats, 10),
	"remeasure":    countForm(0, 9, 2),
	"lanes":        countForm(1, 1024, 1).or("auto", "auto"),
}

const (
	numberPattern   = `\+?[\d_.]+(e[+-]?\d+)?\s*`
	zeroPattern     = `[0.]+`
	timeUnitPattern = `((u|µ|μ|Μ|m)?s(ecs?)?|(milli|micro)?seconds?|m(in(utes?)?)?)`
	longTimePattern = `(\d+h)?\d+m[\d.]+s`
)

// nameForm is for names, which only pqlab can check.
func nameForm(examples ...any) form {
	return form{Type: []string{"string", "number", "boolean"}, Examples: examples}
}

func textForm(pattern string, examples ...any) form {
	return form{Type: []string{"string"}, Pattern: pattern, Examples: examples}
}

// wordForm offers each word as an example, so that editors complete it.
func wordForm(all ...string) form {
	f := textForm("")
	for _, word := range all {
		f = f.or(spelled(word), word)
	}
	return f
}

// spelled matches a word wherever its hyphens fall, as in 0-RTT and full-pqc.
func spelled(word string) string {
	return strings.Join(strings.Split(noSeparators.Replace(word), ""), `[-_ ]*`)
}

// numberForm is bare, from low to high, or a text that ends in unit.
func numberForm(low, high float64, unit string, examples ...any) form {
	f := form{Type: []string{"string", "number"}, Minimum: &low, Pattern: numberPattern + "(" + unit + ")", Examples: examples}
	if !math.IsInf(high, 1) {
		f.Maximum = &high
	}
	return f
}

func countForm(low, high float64, examples ...any) form {
	f := numberForm(low, high, `[A-Za-z]*`, examples...)
	f.Type = []string{"string", "integer"}
	return f
}

func percentForm(examples ...any) form {
	return numberForm(0, 0, `%|pct|percent`, examples...).or(zeroPattern)
}

func timeForm(examples ...any) form {
	return numberForm(0, 0, timeUnitPattern, examples...).or(longTimePattern).or(zeroPattern)
}

// delayForm takes a bare number as milliseconds.
func delayForm(examples ...any) form {
	return numberForm(0, math.Inf(1), timeUnitPattern+"?", examples...).or(longTimePattern)
}

func bandwidthForm() form {
	return textForm(numberPattern+`(k|m|g)?(bits?(/s|/sec|ps)?|bps|b/s)|none|unlimited`, "10Mbit", "500kbit", none)
}

func cpuForm() form { return countForm(0, maxCPU, 0, "2-3").or(`[\d\s+-]+|any`, "any") }

func switchForm() form {
	return form{Type: []string{"string", "boolean", "integer"}, Minimum: new(0.0), Maximum: new(1.0), Pattern: "true|false|yes|no|on|off|1|0", Examples: []any{true, false}}
}

// or also allows texts that match pattern.
func (f form) or(pattern string, examples ...any) form {
	f.Pattern = strings.TrimPrefix(f.Pattern+"|"+pattern, "|")
	f.Examples = slices.Concat(f.Examples, examples)
	return f
}

// orBare is the form under a column's name, which implies the unit.
func (f form) orBare() form {
	f.Type, f.Minimum, f.Maximum, f.Examples = []string{"string", "number"}, new(0.0), nil, nil
	return f.or(numberPattern, 1)
}

// schema allows one value, or several in a text with commas.
func (f form) schema() schema {
	s := schema(f)
	if f.Pattern != "" {
		s.Pattern = `^(\s*(` + anyCase(f.Pattern) + `)\s*(,|$))+$`
		var texts []string
		for _, example := range f.Examples {
			texts = append(texts, fmt.Sprint(example))
		}
		s.PatternMessage = "Write a value such as " + strings.Join(texts, " or ") + "."
	}
	return s
}

// one also allows the value alone in a list.
func (f form) one() schema {
	s := f.schema()
	s.Type, s.MinItems, s.MaxItems = append(slices.Clip(s.Type), "array"), 1, 1
	return s
}

// list also allows a list of values. self is the schema's own address.
func (f form) list(self string) schema {
	s := f.one()
	s.Items, s.MaxItems, s.UniqueItems = &schema{Ref: self}, 0, true
	return s
}
