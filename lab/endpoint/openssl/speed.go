package openssl

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
)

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
func (o *Driver) Speed(ctx context.Context, name string) (timings []endpoint.Timing, command []string, err error) {
	test, err := o.planSpeed(name)
	if err != nil {
		return nil, nil, err
	}
	speed := o.Command("speed", "-mr", "-seconds", "1", test.argument)
	out, err := speed.Output(ctx)
	if ctx.Err() != nil {
		return nil, speed.Argv, ctx.Err()
	}
	if err != nil && !strings.Contains(err.Error(), "Unknown algorithm") {
		return nil, speed.Argv, fmt.Errorf("stack %s: openssl speed %s: %w", o.Name, test.argument, err)
	}
	// speed exits with 0 after a test that it could not set up.
	if timings = test.parse(out); timings == nil {
		return nil, speed.Argv, o.Lacks("working test for "+name+" in `openssl speed`", "use OpenSSL 3.6 or later, as the stack nginx does")
	}
	return timings, speed.Argv, nil
}

func (o *Driver) planSpeed(name string) (speedTest, error) {
	// P-256 spells a certificate's key too, but is the canonical name of the group.
	if g, err := algorithm.FindGroup(name); err == nil {
		return o.groupSpeedTest(g), o.CheckGroup(g)
	}
	k, err := algorithm.FindKey(name)
	if err != nil {
		return speedTest{}, fmt.Errorf("%q is neither a group nor a certificate algorithm", name)
	}
	return o.keySpeedTest(k), o.CheckKey(k)
}

func (o *Driver) groupSpeedTest(g algorithm.Group) speedTest {
	derive := []string{"decaps"}
	switch {
	case strings.HasPrefix(g.Name, "ffdhe"):
		return speedTest{"ffdh" + strings.TrimPrefix(g.Name, "ffdhe"), "+F8", 2, derive}
	case !g.PostQuantum && !o.atLeast(3, 2): // which brought the tests of KEMs
		return speedTest{"ecdh" + algorithm.Fold(g.Name), "+F5", 2, derive}
	}
	name := o.keyAlgorithm(g)
	if strings.HasPrefix(g.Name, "P-") {
		name += g.Name
	}
	return speedTest{name, "+F9", 1, []string{"keygen", "encaps", "decaps"}}
}

func (o *Driver) keySpeedTest(k algorithm.Key) speedTest {
	operations := []string{"sign", "verify"}
	switch k.Family {
	case algorithm.RSA:
		return speedTest{k.Name, "+F2", 2, operations}
	case algorithm.ECDSA:
		return speedTest{algorithm.Fold(k.Name), "+F4", 2, operations}
	case algorithm.EdDSA:
		return speedTest{k.Name, "+F6", 3, operations}
	default:
		return speedTest{o.signatureAlgorithm(k), "+F10", 1, append([]string{"keygen"}, operations...)}
	}
}

// parse returns nil unless every operation was timed.
func (t speedTest) parse(output string) []endpoint.Timing {
	for line := range strings.Lines(output) {
		fields := strings.Split(strings.TrimSpace(line), ":")
		if fields[0] != t.tag || len(fields) < 1+t.labels+len(t.operations) {
			continue
		}
		timings := make([]endpoint.Timing, len(t.operations))
		for i, operation := range t.operations {
			rate, err := strconv.ParseFloat(fields[1+t.labels+i], 64)
			if err != nil || !(rate > 0) || math.IsInf(rate, 0) {
				return nil
			}
			timings[i] = endpoint.Timing{Operation: operation, Micros: 1e6 / rate}
		}
		return timings
	}
	return nil
}
