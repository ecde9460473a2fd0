package stack

import (
	"slices"
	"testing"
)

func TestSpeedReadsOperationsASecond(t *testing.T) {
	const output = "+F2:2:2048:2000.0:40000.0:1.0:1.0\n+F4:3:256:50000.0:10000.0\n+F5:22:253:25000.0:0.00004\n" +
		"+F6:0:253:Ed25519:20000.0:8000.0\n+F9:4:20000.0:10000.0:12500.0\n+F10:1:5000.0:1000.0:4000.0\n"
	for _, c := range []struct {
		version, algorithm, output string
		want                       []Timing
	}{
		{"3.5.0", "rsa2048", output, []Timing{{"sign", 500}, {"verify", 25}}},
		{"3.5.0", "ecdsa-p256", output, []Timing{{"sign", 20}, {"verify", 100}}},
		{"3.5.0", "ed25519", output, []Timing{{"sign", 50}, {"verify", 125}}},
		{"3.5.0", "P-256", output, []Timing{{"keygen", 50}, {"encaps", 100}, {"decaps", 80}}},
		{"3.0.0", "X25519", output, []Timing{{"decaps", 40}}},
		{"3.5.0", "mldsa65", output, []Timing{{"keygen", 200}, {"sign", 1000}, {"verify", 250}}},
		{"3.5.0", "mldsa65", "+F10:1:5000.0:0.000000:4000.0\n", nil},
		{"3.5.0", "mldsa65", "+F10:1:inf:-nan:4000.0\n", nil},
		{"3.5.0", "mldsa65", "+F10:1:5000.0\n", nil},
	} {
		test, err := (&Stack{openssl: &openssl{version: c.version}}).planSpeed(c.algorithm)
		if got := test.parse(c.output); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s on %s: got %v, %v; want %v", c.algorithm, c.version, got, err, c.want)
		}
	}
}
