//go:build go1.27

package gotls

import (
	"crypto"
	"crypto/mldsa"
	"crypto/tls"
)

func init() {
	groups = append(groups, tls.MLKEM1024)
	for name, parameters := range map[string]mldsa.Parameters{"mldsa44": mldsa.MLDSA44(), "mldsa65": mldsa.MLDSA65(), "mldsa87": mldsa.MLDSA87()} {
		keyMakers[name] = func() (crypto.Signer, error) { return mldsa.GenerateKey(parameters) }
	}
}
