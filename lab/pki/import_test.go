package pki_test

import (
	"bytes"
	"encoding/pem"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab/endpoint/openssl"
	"github.com/pqlab/pqlab/lab/pki"
)

func TestImportCredentials(t *testing.T) {
	s := stacktest.OpenSSL(t)
	must := func(data []byte, err error) []byte {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	der := func(text []byte) []byte { block, _ := pem.Decode(text); return block.Bytes }
	for _, algorithm := range []string{"P-256", "mldsa44"} {
		made, err := s.MakeCredentials(t.Context(), t.TempDir(), []string{algorithm, algorithm, "P-256"})
		must(nil, err)
		leaf, middle, key := must(os.ReadFile(made.Cert)), must(os.ReadFile(made.Intermediates)), must(os.ReadFile(made.Key))
		chain := slices.Concat(leaf, middle)
		converted := func(args ...string) []byte {
			file := filepath.Join(t.TempDir(), "key")
			_, err := s.Driver.(*openssl.Driver).Command(args[0], append(args[1:], "-in", made.Key, "-out", file)...).Output(t.Context())
			must(nil, err)
			return must(os.ReadFile(file))
		}
		relabelled := func(label string) []byte {
			return slices.Concat(leaf, bytes.ReplaceAll(middle, []byte("CERTIFICATE"), []byte(label)))
		}
		run := func(subcommand string, args ...string) []byte {
			out, err := s.Driver.(*openssl.Driver).Command(subcommand, args...).Output(t.Context())
			return must([]byte(out), err)
		}
		trusted := run("x509", "-in", made.Intermediates, "-addtrust", "serverAuth", "-setalias", "mine")
		bundle := run("crl2pkcs7", "-nocrl", "-certfile", made.Cert, "-certfile", made.Intermediates)
		lines := bytes.SplitAfter(middle, []byte("\n"))
		for name, c := range map[string]struct {
			chain, key []byte
			refusal    string
		}{
			"PEM":           {chain, key, ""},
			"DER":           {slices.Concat(der(leaf), der(middle)), converted("pkey", "-outform", "DER"), ""},
			"one file":      {slices.Concat(key, chain), slices.Concat(chain, key), ""},
			"untidy":        {slices.Concat([]byte("\ufeff"), bytes.TrimSpace(leaf), bytes.ReplaceAll(middle, []byte("\n"), []byte("\r\n  "))), key, ""},
			"cut short":     {chain[:len(chain)-60], key, "cut short"},
			"trusted":       {slices.Concat(leaf, trusted), key, ""},
			"old label":     {relabelled("X509 CERTIFICATE"), key, ""},
			"older label":   {relabelled("X.509 CERTIFICATE"), key, ""},
			"PKCS7":         {bundle, key, ""},
			"PKCS7 as DER":  {der(bundle), key, ""},
			"PKCS7 after":   {slices.Concat(leaf, run("crl2pkcs7", "-nocrl", "-certfile", made.Intermediates)), key, ""},
			"with text":     {slices.Concat(leaf, []byte("# --- end of leaf ---\n"), run("x509", "-in", made.Intermediates, "-text")), key, ""},
			"unknown block": {slices.Concat(chain, pem.EncodeToMemory(&pem.Block{Type: "PKCS12", Bytes: []byte{1}})), key, `block 3 ("PKCS12")`},
			"empty block":   {slices.Concat(leaf, lines[0], lines[len(lines)-2]), key, "block 2"},
			"line missing":  {slices.Concat(leaf, lines[0], lines[1], slices.Concat(lines[3:]...)), key, "block 2"},
			"no BEGIN":      {slices.Concat(leaf, slices.Concat(lines[1:]...)), key, "damaged"},
			"bare base64":   {slices.Concat(leaf, slices.Concat(lines[1:len(lines)-2]...)), key, "damaged"},
			"cut in BEGIN":  {chain[:len(leaf)+8], key, "cut short"},
			"long dashes":   {slices.Concat(leaf, bytes.ReplaceAll(middle, []byte("-----"), []byte("\u2014\u2013"))), key, "damaged"},
			"PEM, then DER": {slices.Concat(leaf, der(middle)), key, "not PEM"},
			"DER, then PEM": {slices.Concat(der(leaf), middle), key, "not PEM"},
			"leaf last":     {slices.Concat(middle, leaf), key, "put the leaf first"},
			"another key":   {middle, key, "does not match"},
			"swapped":       {key, chain, "no certificate"},
			"no key":        {chain, chain, "no private key"},
			"encrypted":     {chain, converted("pkey", "-aes128", "-passout", "pass:word"), "encrypted"},
			"encrypted DER": {chain, converted("pkcs8", "-topk8", "-outform", "DER", "-passout", "pass:word"), "it is encrypted"},
		} {
			dir := t.TempDir()
			must(nil, os.WriteFile(filepath.Join(dir, "c"), c.chain, 0o600))
			must(nil, os.WriteFile(filepath.Join(dir, "k"), c.key, 0o600))
			got, err := pki.Import(t.Context(), s.Issuer(), filepath.Join(dir, "to"), filepath.Join(dir, "c"), filepath.Join(dir, "k"), made.Root)
			switch {
			case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)), c.refusal == "" && err != nil:
				t.Errorf("%s, %s: got %v, want %q", algorithm, name, err, c.refusal)
			case err == nil && !bytes.Equal(slices.Concat(must(os.ReadFile(got.Cert)), must(os.ReadFile(got.Intermediates))), chain):
				t.Errorf("%s, %s: the chain changed", algorithm, name)
			}
		}
	}
}
