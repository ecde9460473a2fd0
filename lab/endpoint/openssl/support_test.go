package openssl

import (
	"cmp"
	"errors"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/gotls"
)

func TestKnownGaps(t *testing.T) {
	for _, c := range []struct {
		driver      endpoint.Driver
		group, cert string
		want        string
	}{
		{gotls.Driver{}, "MLKEM768", "rsa2048", "no group MLKEM768"},
		{gotls.Driver{}, "X25519", "mldsa65", "no mldsa65 certificates"},
		{&Driver{version: "3.4.1"}, "X25519MLKEM768", "rsa2048", "+oqs"},
		{&Driver{version: "3.4.1"}, "X25519", "mldsa65", "+oqs"},
		{&Driver{version: "3.0.19", provider: provider{path: ProviderFile}}, "mlkem768", "mldsa65", "OpenSSL 3.2"},
		{&Driver{version: "3.10.0"}, "MLKEM768", "slhdsa-sha2-128f", "chain: [mldsa65, slhdsa-sha2-128f]"},
	} {
		g, _ := algorithm.FindGroup(c.group)
		k, _ := algorithm.FindKey(c.cert)
		err := cmp.Or(c.driver.CheckLeaf(k), c.driver.CheckGroup(g))
		if !errors.As(err, new(*endpoint.UnsupportedError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %s: got %v, want an UnsupportedError with %q", c.group, c.cert, err, c.want)
		}
	}
}
