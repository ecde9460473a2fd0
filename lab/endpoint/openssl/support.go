package openssl

import (
	"path/filepath"
	"strings"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
)

const useNativeOrOQS = endpoint.UseNative + ", or openssl-3.4.1+oqs"

// Lacks is endpoint.Lacks, with the version if the stack's name does not give it.
func (o *Driver) Lacks(what, remedy string) error {
	if strings.Contains(o.Name, o.version) {
		return endpoint.Lacks(o.Name, what, remedy)
	}
	return endpoint.Lacks(o.Name+" (OpenSSL "+o.version+")", what, remedy)
}

// Abilities are those of s_server and s_client.
func (o *Driver) Abilities() endpoint.Abilities {
	refusal := func(reason string) error {
		return &endpoint.UnsupportedError{Reason: "the s_server of stack " + o.Name + " " + reason, Remedy: "use stack: nginx"}
	}
	a := endpoint.Abilities{PayloadPath: endpoint.PayloadFile, ProgramDirs: []string{filepath.Dir(o.path)}, NoSession: map[string]error{
		endpoint.ZeroRTT:   refusal("accepts no 0-RTT data while it serves HTTP"),
		endpoint.KeptAlive: refusal("closes the connection after each response"),
	}}
	a.NoQUICSession = map[string]error{endpoint.ZeroRTT: o.Lacks("0-RTT over QUIC", "use stack: go")}
	if !o.atLeast(3, 5) {
		a.NoQUIC = o.Lacks("QUIC for pqlab to run, which needs OpenSSL 3.5", endpoint.UseNative+", or the go stack")
	}
	if !o.atLeast(3, 2) {
		a.NoCompression = o.Lacks("certificate compression, which came with OpenSSL 3.2", endpoint.UseCompressing)
	} else if !o.compresses {
		a.NoCompression = o.Lacks("certificate compression: like conda-forge's builds, it has no compression library", endpoint.UseCompressing)
	}
	return a
}

// CheckGroup goes by the release and the provider.
func (o *Driver) CheckGroup(g algorithm.Group) error {
	switch {
	case g.PostQuantum && !o.hasNativePQ() && o.provider.path == "":
		return o.Lacks("group "+g.Name, useNativeOrOQS)
	case strings.HasPrefix(g.Name, "ffdhe") && !o.atLeast(3):
		return o.Lacks("group "+g.Name, endpoint.UseNative)
	}
	return nil
}

// CheckLeaf asks more than CheckKey, since a leaf's key signs in TLS.
func (o *Driver) CheckLeaf(k algorithm.Key) error {
	switch {
	case k.Family == algorithm.SLHDSA && !o.hasNativePQ():
		return o.Lacks(k.Name+" certificates, and no TLS signature scheme for them", endpoint.UseAsIssuer(k))
	case k.Family == algorithm.SLHDSA && !o.atLeast(4, 1):
		return o.Lacks("TLS signature scheme for "+k.Name+", so it cannot serve a leaf with that key (key generation and X.509 work, TLS does not)", endpoint.UseAsIssuer(k))
	case k.Family == algorithm.MLDSA && o.provider.path != "" && !o.atLeast(3, 2):
		return o.Lacks("way to use a provider's "+k.Name+" in TLS, which came with OpenSSL 3.2", useNativeOrOQS)
	}
	return o.CheckKey(k)
}

// CheckKey goes by the release and the provider.
func (o *Driver) CheckKey(k algorithm.Key) error {
	switch {
	case o.hasNativePQ():
	case k.Family == algorithm.SLHDSA:
		return o.Lacks(k.Name+" certificates", endpoint.UseNative)
	case k.Family == algorithm.MLDSA && o.provider.path == "":
		return o.Lacks(k.Name+" certificates", useNativeOrOQS)
	}
	return nil
}

// hasNativePQ reports whether ML-KEM, ML-DSA and SLH-DSA are built in.
// oqs-provider then switches its own ML-KEM and ML-DSA off.
func (o *Driver) hasNativePQ() bool { return o.atLeast(3, 5) }

// GroupSpelling is the name that this OpenSSL knows a group by.
func (o *Driver) GroupSpelling(g algorithm.Group) string {
	if strings.HasPrefix(g.Name, "MLKEM") && !o.hasNativePQ() {
		return strings.ToLower(g.Name)
	}
	return g.Name
}

// keyAlgorithm is the name of the algorithm that makes a group's keys.
func (o *Driver) keyAlgorithm(g algorithm.Group) string {
	switch {
	case strings.HasPrefix(g.Name, "P-"):
		return "EC"
	case strings.HasPrefix(g.Name, "ffdhe"):
		return "DH"
	case strings.HasPrefix(g.Name, "MLKEM") && o.hasNativePQ():
		return "ML-KEM-" + strings.TrimPrefix(g.Name, "MLKEM")
	}
	return o.GroupSpelling(g)
}

// signatureAlgorithm is the name of the algorithm that makes a certificate's key.
func (o *Driver) signatureAlgorithm(k algorithm.Key) string {
	switch {
	case k.Family == algorithm.RSA:
		return "RSA"
	case k.Family == algorithm.ECDSA:
		return "EC"
	case k.Family != algorithm.EdDSA && !o.hasNativePQ():
		return algorithm.Fold(k.Name)
	}
	return k.Parameter
}
