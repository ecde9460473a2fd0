package openssl

import (
	"slices"
	"testing"

	"github.com/pqlab/pqlab/lab/endpoint"
)

func TestSpeedReadsOperationsASecond(t *testing.T) {
	const output = "+F2:2:2048:2000.0:40000.0:1.0:1.0\n+F4:3:256:50000.0:10000.0\n+F5:22:253:25000.0:0.00004\n" +
		"+F6:0:253:Ed25519:20000.0:8000.0\n+F9:4:20000.0:10000.0:12500.0\n+F10:1:5000.0:1000.0:4000.0\n"
	for _, c := range []struct {
		version, algorithm, output string
		want                       []endpoint.Timing
	}{
		{"3.5.0", "rsa2048", output, []endpoint.Timing{{Operation: "sign", Micros: 500}, {Operation: "verify", Micros: 25}}},
		{"3.5.0", "ecdsa-p256", output, []endpoint.Timing{{Operation: "sign", Micros: 20}, {Operation: "verify", Micros: 100}}},
		{"3.5.0", "ed25519", output, []endpoint.Timing{{Operation: "sign", Micros: 50}, {Operation: "verify", Micros: 125}}},
		{"3.5.0", "P-256", output, []endpoint.Timing{{Operation: "keygen", Micros: 50}, {Operation: "encaps", Micros: 100}, {Operation: "decaps", Micros: 80}}},
		{"3.0.0", "X25519", output, []endpoint.Timing{{Operation: "decaps", Micros: 40}}},
		{"3.5.0", "mldsa65", output, []endpoint.Timing{{Operation: "keygen", Micros: 200}, {Operation: "sign", Micros: 1000}, {Operation: "verify", Micros: 250}}},
		{"3.5.0", "mldsa65", "+F10:1:5000.0:0.000000:4000.0\n", nil},
		{"3.5.0", "mldsa65", "+F10:1:inf:-nan:4000.0\n", nil},
		{"3.5.0", "mldsa65", "+F10:1:5000.0\n", nil},
	} {
		test, err := (&Driver{version: c.version}).planSpeed(c.algorithm)
		if got := test.parse(c.output); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s on %s: got %v, %v; want %v", c.algorithm, c.version, got, err, c.want)
		}
	}
}
