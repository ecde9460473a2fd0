package cliff

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// publicChain has OpenSSL issue a chain like a public CA's, with 12 names and two SCTs, and returns its files as a grid gives them.
func publicChain(t *testing.T, algorithm string, sctSignature int) string {
	t.Helper()
	dir := t.TempDir()
	sct := fmt.Sprintf("%04x00%s00000403%04x%s", 47+sctSignature, strings.Repeat("ab", 40), sctSignature, strings.Repeat("cd", sctSignature))
	names := "DNS:" + strings.Join(strings.Fields("www api cdn img m login pay static eu us ap admin"), ".shop.test,DNS:") + ".shop.test"
	for _, args := range []string{
		"-keyout root.key -out root.pem -subj /O=Trust/CN=Root -addext basicConstraints=CA:true",
		"-keyout issuer.key -out issuer.pem -subj /O=Trust/CN=R11 -CA root.pem -CAkey root.key -addext basicConstraints=CA:true",
		fmt.Sprintf("-keyout leaf.key -out leaf.pem -subj /CN=www.shop.test -CA issuer.pem -CAkey issuer.key -addext subjectAltName=%s -addext 1.3.6.1.4.1.11129.2.4.2=ASN1:FORMAT:HEX,OCTETSTRING:%04x%[3]s%[3]s", names, len(sct), sct),
	} {
		issue := exec.Command(filepath.Join(stacktest.OpenSSL(t).Abilities().ProgramDirs[0], "openssl"), strings.Fields("req -x509 -nodes -config /dev/null -newkey "+algorithm+" "+args)...)
		issue.Dir = dir
		if out, err := issue.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	leaf, leafErr := os.ReadFile(dir + "/leaf.pem")
	issuer, err := os.ReadFile(dir + "/issuer.pem")
	check(t, errors.Join(leafErr, err, os.WriteFile(dir+"/chain.pem", slices.Concat(leaf, issuer), 0o600)))
	return fmt.Sprintf("{chain: %[1]s/chain.pem, key: %[1]s/leaf.key, root: %[1]s/root.pem}", dir)
}

func remedyNamed(t *testing.T, remedies []*variant, change string) *variant {
	t.Helper()
	at := slices.IndexFunc(remedies, func(v *variant) bool { return v.Change == change })
	if at < 0 {
		t.Fatalf("there is no remedy %q", change)
	}
	return remedies[at]
}

func TestCliffReissuesTheUsersChain(t *testing.T) {
	const grid = "tls: {mine: {group: X25519MLKEM768, files: %s}}"
	inLab(t)
	profile, given, checks := prepare(t, fmt.Sprintf(grid, publicChain(t, "rsa:2048", 71)))
	remedies, err := remediesFor(t.Context(), profile, flight{}, given, checks)
	check(t, err)
	setup := setupOf(t, fmt.Sprintf(grid, publicChain(t, "mldsa44", 2420)))
	want, err := measureFlight(t.Context(), setup, probeRequests)
	check(t, err)
	got := remedyNamed(t, remedies, "mldsa44 throughout")
	check(t, measureVariants(t.Context(), []*variant{got}))
	if got.Flight == nil || math.Abs(float64(got.Flight.Bytes-want.Bytes)) > cliffMargin || got.Flight.Waits != 1 {
		t.Errorf("re-issued as ML-DSA-44 the flight is %+v (%s), and really issued so it is %+v", got.Flight, got.Unavailable, want)
	}
}

// pythonServer leaves Nagle's algorithm on. With "picky" it takes only the first two certificates, as a key store would.
const pythonServer = `
import socket, ssl, sys
address, port, cert, key, folder, picky = sys.argv[1:]
if picky == "picky":
    end = "-----END CERTIFICATE-----\n"
    blocks = open(cert).read().split(end)[:-1]
    cert = folder + "/two.pem"
    with open(cert, "w") as two: two.write(end.join(blocks[:2]) + end)
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(cert, key)
listener = socket.create_server((address, int(port)))
while True:
    try:
        with tls.wrap_socket(listener.accept()[0], server_side=True) as s:
            s.recv(4096)
            s.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            s.unwrap()
    except OSError: pass
`

func pythonCliff(t *testing.T, sctSignature int, mode string) (*Cliff, string) {
	t.Helper()
	inLab(t)
	script := filepath.Join(t.TempDir(), "server.py")
	check(t, os.WriteFile(script, []byte(pythonServer), 0o644))
	found := edgesOf(t, fmt.Sprintf("tls: {mine: {group: X25519, files: %s}}\nserver_command: [%s, -I, -S, %s, '{address}', '{port}', '{cert}', '{key}', '{dir}', %s]",
		publicChain(t, "rsa:2048", sctSignature), need.Tool(t, "python3"), script, mode), roughly)
	var text strings.Builder
	check(t, found.WriteText(&text))
	return found, text.String()
}

// wantWindowEdge holds for ten segments of which Nagle's algorithm lets one be short.
func wantWindowEdge(t *testing.T, c *Cliff, text string) {
	t.Helper()
	if c.Flight.Waits != 0 || c.Excess != nil || c.Room == nil || c.Room.Fits <= 9*1448 || c.Room.Fits > 10*1448 ||
		c.Room.NagleFrom == 0 || !strings.Contains(text, "TCP_NODELAY") || strings.Contains(text, "before it takes another round trip") {
		t.Fatalf("want the edge of ten segments, and Nagle's algorithm named; got\n%s", text)
	}
}

func TestCliffIsNotNaglesWait(t *testing.T) {
	found, text := pythonCliff(t, 2420, "plain")
	wantWindowEdge(t, found, text)
	if f := found.Flight; f.RoundTrips != 3 || f.ServerNagle == 0 || f.ClientNagle != 0 {
		t.Errorf("got %+v, want 3 round trips, one of them the server's Nagle wait", f)
	}
}

func TestCliffPadsTheLeafForAKeyStore(t *testing.T) {
	found, text := pythonCliff(t, 71, "picky")
	wantWindowEdge(t, found, text)
	if found.Flight.RoundTrips != 2 || found.Room.NagleFrom <= found.Flight.Bytes {
		t.Errorf("want 2 round trips, and Nagle's wait only for a longer flight; got\n%s", text)
	}
}

func TestCliffOnANarrowPath(t *testing.T) {
	inLab(t)
	found := edgesOf(t, "tls: {mine: {group: X25519MLKEM768, cert: rsa2048}}\npath_mtu: 1280", roughly)
	if f := found.Flight; f.RoundTrips != 3 || f.PathMTU != 1 || f.Waits != 0 || found.Room == nil || found.Room.Fits > 10*1228 || found.Room.Fits < 4*1228 {
		t.Errorf("got %+v with the room %+v, want a round trip for the path's MTU, and room within ten of its segments", f, found.Room)
	}
}
