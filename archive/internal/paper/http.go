package paper

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/archive"
)

var (
	httpTitle     = regexp.MustCompile(`^http-(openssl|native)-(.+?)(-session)?$`)
	netemTitle    = regexp.MustCompile(`^netem-http-(.+)_mtu(\d+)_rtt(\d+(?:p\d+)?)_loss(\d+(?:p\d+)?)$`)
	capacityTitle = regexp.MustCompile(`^capacity-http-(.+)_c([1-9]\d*)$`)
)

// httpRecord is an HTTP, impairment or capacity record. Its summaries are left
// unread, and so is tls.key_exchange, which may only echo the request.
type httpRecord struct {
	Metadata struct {
		Samples     *int
		Warmup      int `json:"warm_up"`
		Reuse       string
		Groups      string
		Concurrency *float64
		Started     string  `json:"run_started_at"`
		Seconds     float64 `json:"measured_duration_s"`
		Context     struct {
			Netem struct {
				MTU       *float64
				RTT       *float64 `json:"rtt_ms"`
				Loss      *float64 `json:"loss_pct"`
				Direction string   `json:"netem_dir"`
			}
		}
	}
	Environment environment
	TLS         struct {
		Signature string `json:"signature_type"`
	}
	Samples []sample
}

// sample is one request. Times are in microseconds.
type sample struct {
	OK    *bool
	TTFB  *float64 `json:"ttfb_us"`
	Total *float64 `json:"total_us"`
	Error string
}

func (s sample) request(index int) archive.Request {
	if !*s.OK {
		return archive.Request{Index: index, Error: cmp.Or(s.Error, unexplainedFailure)}
	}
	return archive.Request{Index: index, OK: true, TTFB: milliseconds(s.TTFB), Total: milliseconds(s.Total)}
}

const unexplainedFailure = "failed, for a reason that was not recorded"

func milliseconds(micros *float64) archive.Optional[float64] {
	if micros == nil {
		return archive.Optional[float64]{}
	}
	return archive.Known(*micros / 1000)
}

func readHTTP(f file, data []byte) (record, error) {
	var h httpRecord
	if err := decode(data, &h); err != nil {
		return record{}, err
	}
	if err := h.check(); err != nil {
		return record{}, err
	}
	r, err := newRecord(f, h.Environment)
	if err != nil {
		return r, err
	}
	p := Profile{samples: h.Samples, batch: archive.Batch{
		Started: parseTime(h.Metadata.Started), Seconds: h.Metadata.Seconds, Warmup: h.Metadata.Warmup,
	}}
	if match := netemTitle.FindStringSubmatch(f.title); match != nil {
		netem := h.Metadata.Context.Netem
		p.Axes = connectionAxes(h.configuration(match[1]))
		p.Axes["link"], p.Axes["layout"] = "netem", "direct"
		p.Axes["mtu"], p.Axes["rtt_ms"], p.Axes["loss_pct"] = numberInName(match[2]), numberInName(match[3]), numberInName(match[4])
		r.compare("MTU", p.Axes["mtu"], number(netem.MTU))
		r.compare("round trip", p.Axes["rtt_ms"], number(netem.RTT))
		r.compare("loss", p.Axes["loss_pct"], number(netem.Loss))
	} else if match := capacityTitle.FindStringSubmatch(f.title); match != nil {
		p.Axes = connectionAxes(h.configuration(match[1]))
		p.Axes["workers"] = match[2]
		r.compare("concurrency", match[2], number(h.Metadata.Concurrency))
	} else if match := httpTitle.FindStringSubmatch(f.title); match != nil {
		p.Axes = connectionAxes(h.configuration(match[2]))
		if match[3] != "" {
			p.Axes["session"] = "resumed"
		}
		if match[1] == "native" {
			p.repeat = 2 // the paper's Run B, with a classical run of its own
		}
	} else {
		return r, fmt.Errorf("its name is not that of a published %s record; restore the name", f.kind)
	}
	if h.Metadata.Reuse == "session" {
		p.Axes["session"] = "resumed"
	}
	r.compare("release", r.release, h.Environment.release())
	r.compare("group", p.Axes["group"], algorithmName(h.Metadata.Groups))
	r.profiles = []Profile{p}
	return r, nil
}

func (h httpRecord) check() error {
	switch m := h.Metadata; {
	case len(h.Samples) == 0:
		return errors.New("it has no samples")
	case m.Samples != nil && *m.Samples != len(h.Samples):
		return fmt.Errorf("it holds %d samples, and metadata.samples says %d", len(h.Samples), *m.Samples)
	case m.Seconds < 0 || m.Warmup < 0:
		return errors.New("its duration or warm-up is negative")
	case cmp.Or(m.Context.Netem.Direction, "both") != "both":
		return fmt.Errorf("netem_dir is %q, and only loss in both directions can be imported", m.Context.Netem.Direction)
	}
	for i, s := range h.Samples {
		switch {
		case s.OK == nil:
			return fmt.Errorf("sample %d does not say whether it is ok", i+1)
		case *s.OK && (s.TTFB == nil || *s.TTFB <= 0 || s.Total != nil && *s.Total <= 0):
			return fmt.Errorf("sample %d is ok, but its times are missing or not positive", i+1)
		}
	}
	return nil
}

// configuration reads a label: a preset, fullpqc-<group>-<cert>, pqc-<group> or <group>.
func (h httpRecord) configuration(label string) configuration {
	if preset, ok := presets[label]; ok {
		return preset
	}
	if pair, ok := strings.CutPrefix(label, "fullpqc-"); ok {
		group, cert, _ := strings.Cut(pair, "-")
		return configuration{algorithmName(group), algorithmName(cert)}
	}
	c := configuration{algorithmName(cmp.Or(h.Metadata.Groups, strings.TrimPrefix(label, "pqc-"))), rsaCert}
	if signature := algorithmName(h.TLS.Signature); strings.HasPrefix(signature, "mldsa") {
		c.cert = signature
	}
	return c
}

// numberInName reads digits, with p for the decimal point.
func numberInName(digits string) string {
	value, _ := strconv.ParseFloat(strings.Replace(digits, "p", ".", 1), 64)
	return number(&value)
}

func number(value *float64) string {
	if value == nil {
		return ""
	}
	return strconv.FormatFloat(*value, 'f', -1, 64)
}
