package paper

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const (
	laptop    = "laptop"
	labServer = "lab-server"

	providerRelease = "3.4.1"
	nativeRelease   = "3.5.0"

	rsaCert = "rsa2048"
)

// environment is what a record says of its machine and software.
type environment struct {
	OpenSSL  string `json:"openssl_version"`
	Provider string `json:"oqs_provider_version"`
	CPU      string `json:"cpu_model"`
	Kernel   string `json:"kernel_version"`
}

var releaseNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

func (e environment) release() string { return releaseNumber.FindString(e.OpenSSL) }

// newRecord finds a record's host and release: from its folders, as the paper
// does, and from its contents where it has been moved out of them.
func newRecord(f file, e environment) (record, error) {
	r := record{host: f.host, release: cmp.Or(f.release, e.release()), environment: e}
	switch {
	case r.host != "":
	case strings.Contains(e.CPU, "Ultra 9 285"):
		r.host = labServer
	case strings.Contains(e.CPU, "i5-10300H") || f.release != "" || f.kind == kindPacketization:
		r.host = laptop
	}
	if r.host == "" || r.release == "" {
		return r, errors.New("it does not say which of the paper's hosts and releases it is from; put it back in its folder under data/raw")
	}
	return r, nil
}

// compare notes where a record's contents contradict its path.
func (r *record) compare(subject, named, recorded string) {
	if recorded != "" && recorded != named {
		r.doubts = append(r.doubts, fmt.Sprintf("its path gives the %s as %s and its contents as %s; the path counts", subject, named, recorded))
	}
}

func stackName(release string) string {
	if release == providerRelease {
		return "openssl-" + release + "+oqs"
	}
	return "openssl-" + release
}

// configuration is a value of the tls axis.
type configuration struct{ group, cert string }

var presets = map[string]configuration{
	"classical": {"X25519", rsaCert},
	"hybrid":    {"X25519MLKEM768", rsaCert},
	"fullpqc":   {"MLKEM768", "mldsa65"},
}

// name is the one that `pqlab run --group G --cert C` gives.
func (c configuration) name() string {
	for name, preset := range presets {
		if preset == c {
			return name
		}
	}
	return strings.ToLower(strings.TrimSuffix(c.group+"-"+c.cert, "-"))
}

// standardNames has pqlab's spelling of the algorithms that it and the paper share.
var standardNames = []string{
	"X25519", "MLKEM512", "MLKEM768", "MLKEM1024", "X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024",
	rsaCert, "mldsa44", "mldsa65", "mldsa87",
}

var separators = strings.NewReplacer("-", "", ":", "")

// algorithmName leaves other algorithms as the paper spells them.
func algorithmName(spelling string) string {
	for _, name := range standardNames {
		if strings.EqualFold(name, separators.Replace(spelling)) {
			return name
		}
	}
	return spelling
}

// connectionAxes holds what all of the paper's connections have in common. It
// set no initial window, and Linux's is 10.
func connectionAxes(c configuration) map[string]string {
	return map[string]string{
		"tls": c.name(), "group": c.group, "cert": c.cert, "session": "fresh",
		"link": "loopback", "layout": "loopback", "rtt_ms": "0", "loss_pct": "0",
		"client": "s_client", "initcwnd": "10", "isolate": "false", "verify": "false", "drop": "none",
	}
}

// authorsZone is the offset of the only published timestamps that carry one.
var authorsZone = time.FixedZone("", 60*60)

// parseTime returns the zero time, which is unknown, for anything unreadable.
func parseTime(text string) time.Time {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, _ = time.ParseInLocation("2006-01-02T15:04:05", text, authorsZone)
	}
	return t.UTC()
}
