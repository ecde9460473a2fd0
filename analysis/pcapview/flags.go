package pcapview

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/internal/cause"
)

// Set adds the value of a filter's flag, which may be a list with commas.
// That of the flag "not" is FILTER=VALUES.
func (f *Filter) Set(flag, values string) error {
	target, name, list := f, flag, values
	if flag == "not" {
		target = new(Filter)
		name, list, _ = strings.Cut(values, "=")
		name, f.Not = strings.ToLower(strings.Trim(name, " -")), append(f.Not, target)
	}
	for value := range strings.SplitSeq(list, ",") {
		if err := target.add(name, strings.ToLower(strings.TrimSpace(value))); err != nil {
			return fmt.Errorf("--%s %q: %w", flag, cmp.Or(value, values), err)
		}
	}
	f.Text = strings.TrimSpace(f.Text + " --" + flag + " " + ShellWord(values))
	return nil
}

// RequireTLS leaves out the connections without a TLS hello.
func (f *Filter) RequireTLS() { f.TLSOnly, f.Text = true, strings.TrimSpace(f.Text+" --tls-only") }

func (f *Filter) add(flag, value string) error {
	switch flag {
	case "stream":
		stream, err := strconv.Atoi(value)
		f.Streams = append(f.Streams, stream)
		return unless(err == nil && stream >= 0, "give a stream's number, counted from 0")
	case "host":
		network, err := parseHost(value)
		f.Hosts = append(f.Hosts, network)
		return unless(err == nil, "give an IP address or a network such as 10.0.0.0/8; --sni takes names, and --port ports")
	case "port":
		port, err := strconv.ParseUint(value, 10, 16)
		f.Ports = append(f.Ports, uint16(port))
		return unless(err == nil, "give a port from 0 to 65535")
	case "sni":
		_, err := path.Match(value, "")
		f.SNIs = append(f.SNIs, value)
		return unless(err == nil && value != "", "give a name or a pattern such as '*.example.org'")
	case "group":
		if id, err := strconv.ParseUint(value, 0, 16); err == nil {
			value = strconv.FormatUint(id, 10)
		}
		f.Groups = append(f.Groups, value)
		return unless(value != "", "give a name such as X25519MLKEM768, or a code point")
	case "cause":
		f.Causes = append(f.Causes, value)
		return unless(slices.Contains(cause.Names(), value), "choose from "+strings.Join(cause.Names(), ", "))
	case "ending":
		f.Endings = append(f.Endings, value)
		return unless(slices.Contains(fact.Hows(), value), "choose from "+strings.Join(fact.Hows(), ", "))
	case "transport":
		f.Transports = append(f.Transports, value)
		return unless(value == fact.OverTCP || value == fact.OverQUIC, "choose from tcp, quic")
	case "slower-than":
		limit, err := time.ParseDuration(value)
		single := f.SlowerThan == 0
		// Even a limit of 0 leaves out the connections that were not timed.
		f.SlowerThan = max(limit, 1)
		return unless(err == nil && limit >= 0 && single, "give one time with its unit, such as 200ms or 1.5s")
	}
	return errors.New("name a filter and its value, as in --not group=X25519MLKEM768")
}

func unless(valid bool, remedy string) error {
	if valid {
		return nil
	}
	return errors.New(remedy)
}

func parseHost(value string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(strings.Trim(value, "[]")); err == nil {
		return address.Prefix(address.BitLen())
	}
	return netip.ParsePrefix(value)
}
