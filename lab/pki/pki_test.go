package pki

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"slices"
	"testing"
)

func TestPaddingHasTheSizeAskedFor(t *testing.T) {
	for _, size := range []int{251, 300, 1000, 4096, 65_000, 90_000} {
		cert, err := Padding(size)
		if err != nil {
			t.Fatal(err)
		} else if len(cert.Raw) != size {
			t.Errorf("asked for %d bytes, and got %d", size, len(cert.Raw))
		}
	}
}

func TestSCTsKeepAllButTheirSignatures(t *testing.T) {
	prefixed := func(parts ...[]byte) []byte {
		body := slices.Concat(parts...)
		return append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...)
	}
	plain := slices.Concat(bytes.Repeat([]byte{1}, 41), prefixed(), []byte{4, 3})
	extended := slices.Concat(bytes.Repeat([]byte{2}, 41), prefixed([]byte("leaf index")), []byte{4, 3})
	list := func(signature int) []byte {
		value, _ := asn1.Marshal(prefixed(prefixed(plain, prefixed(make([]byte, signature))), prefixed(extended, prefixed(make([]byte, signature)))))
		return value
	}
	got, err := resizeSCTs(list(71), 2420)
	if want := list(2420); err != nil || len(got) != len(want) {
		t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(want))
	}
	for _, head := range [][]byte{plain, extended} {
		if !bytes.Contains(got, prefixed(head, prefixed(make([]byte, 2420)))[:2+len(head)+2]) {
			t.Errorf("the SCT %x has changed", head)
		}
	}
	if _, err := resizeSCTs(list(71), 49_856); err == nil {
		t.Error("a list of over 65,535 bytes was made")
	}
	short, _ := asn1.Marshal(prefixed(prefixed(plain[:20])))
	if _, err := resizeSCTs(short, 2420); err == nil {
		t.Error("a cut SCT was resized")
	}
}

func TestHostNameComesFromTheLeaf(t *testing.T) {
	for want, leaf := range map[string]*x509.Certificate{
		"a.test":     {DNSNames: []string{"*.a.test", "a.test"}, Subject: pkix.Name{CommonName: "other.test"}},
		"www.b.test": {DNSNames: []string{"*.b.test"}},
		"c.test":     {Subject: pkix.Name{CommonName: "c.test"}},
		"":           {Subject: pkix.Name{CommonName: "My Server"}},
	} {
		if got := hostName(leaf); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
