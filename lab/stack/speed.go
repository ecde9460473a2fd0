package stack

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Timing is the mean user CPU time of one operation.
type Timing struct {
	// Operation is keygen, encaps, decaps, sign or verify.
	Operation string
	Micros    float64
}

// A speedTest is an argument of `openssl speed -mr`, and the line that answers
// it: after the tag and some labels come operations a second, between colons.
type speedTest struct {
	argument, tag string
	labels        int
	operations    []string
}

// Speed runs `openssl speed` once for a group or a certificate algorithm, at a
// second an operation, and also returns the command. A classical group is timed
// as a KEM: encaps makes a key and derives the secret, and decaps only derives.
// An algorithm that the stack cannot time gives an *UnsupportedError.
func (s *Stack) Speed(ctx context.Context, algorithm string) (timings []Timing, command []string, err error) {
	if s.openssl == nil {
		return nil, nil, s.lacks("`openssl speed` to time "+algorithm+" with", useNative)
	}
	test, err := s.planSpeed(algorithm)
	if err != nil {
		return nil, nil, err
	}
	speed := s.openssl.command("speed", "-mr", "-seconds", "1", test.argument)
	out, err := speed.output(ctx)
	if ctx.Err() != nil {
		return nil, speed.Argv, ctx.Err()
	}
	if err != nil && !strings.Contains(err.Error(), "Unknown algorithm") {
		return nil, speed.Argv, fmt.Errorf("stack %s: openssl speed %s: %w", s.Name, test.argument, err)
	}
	// speed exits with 0 after a test that it could not set up.
	if timings = test.parse(out); timings == nil {
		return nil, speed.Argv, s.lacks("working test for "+algorithm+" in `openssl speed`", "use OpenSSL 3.6 or later, as the stack nginx does")
	}
	return timings, speed.Argv, nil
}

func (s *Stack) planSpeed(algorithm string) (speedTest, error) {
	// P-256 spells a certificate's key too, but is the canonical name of the group.
	if g, err := findGroup(algorithm); err == nil {
		return s.openssl.groupSpeedTest(g), s.checkGroup(g)
	}
	k, err := findKeyType(algorithm)
	if err != nil {
		return speedTest{}, fmt.Errorf("%q is neither a group nor a certificate algorithm", algorithm)
	}
	return s.openssl.keySpeedTest(k), s.checkKeyType(k, false)
}

func (o *openssl) groupSpeedTest(g group) speedTest {
	derive := []string{"decaps"}
	switch {
	case strings.HasPrefix(g.name, "ffdhe"):
		return speedTest{"ffdh" + strings.TrimPrefix(g.name, "ffdhe"), "+F8", 2, derive}
	case !g.postQuantum && !o.atLeast(3, 2): // which brought the tests of KEMs
		return speedTest{"ecdh" + fold(g.name), "+F5", 2, derive}
	}
	name := o.keyAlgorithm(g)
	if strings.HasPrefix(g.name, "P-") {
		name += g.name
	}
	return speedTest{name, "+F9", 1, []string{"keygen", "encaps", "decaps"}}
}

func (o *openssl) keySpeedTest(k keyType) speedTest {
	operations := []string{"sign", "verify"}
	switch k.family {
	case familyRSA:
		return speedTest{k.name, "+F2", 2, operations}
	case familyECDSA:
		return speedTest{fold(k.name), "+F4", 2, operations}
	case familyEdDSA:
		return speedTest{k.name, "+F6", 3, operations}
	default:
		return speedTest{o.signatureAlgorithm(k), "+F10", 1, append([]string{"keygen"}, operations...)}
	}
}

// parse returns nil unless every operation was timed.
func (t speedTest) parse(output string) []Timing {
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if fields[0] != t.tag || len(fields) < 1+t.labels+len(t.operations) {
			continue
		}
		timings := make([]Timing, len(t.operations))
		for i, operation := range t.operations {
			rate, err := strconv.ParseFloat(fields[1+t.labels+i], 64)
			if err != nil || !(rate > 0) || math.IsInf(rate, 0) {
				return nil
			}
			timings[i] = Timing{operation, 1e6 / rate}
		}
		return timings
	}
	return nil
}
