package sweep

import (
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// closesOnALongHello serves TLS, but closes on a hello that is too long for one segment.
const closesOnALongHello = `import socket, ssl, sys, time
address, port, cert, key = sys.argv[1:]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain(cert, key)
listener = socket.create_server((address, int(port)))
while True:
    peer, _ = listener.accept()
    try:
        if int.from_bytes(peer.recv(5, socket.MSG_PEEK)[3:], "big") > 1300:
            time.sleep(0.1)
        else:
            peer = tls.wrap_socket(peer, server_side=True)
            peer.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")
        peer.recv(20000)
    except OSError:
        pass
    peer.close()
`

func TestAFrontEndThatClosesIsBlamedBeforeTheClientsAlert(t *testing.T) {
	t.Parallel()
	need.Tool(t, "python3")
	stacktest.OpenSSL(t)
	out, _, err := sweepOwn(t, "stack: openssl-3.5.0\ntls: [classical, hybrid]\nrtt: 20ms\nmtu: 1400\n"+
		`server_command: [python3, front.py, "{address}", "{port}", "{cert}", "{key}"]`, map[string][]byte{"front.py": []byte(closesOnALongHello)})
	check(t, err)
	_, profiles := readBack(t, out)
	requireDiagnosis(t, profiles[1], "connection-closed", "the server closed the connection first", "post-quantum ClientHello that spans 2 segments")
	if alert := profiles[1].requests[0].Alert; alert != "" || !profiles[0].requests[0].OK {
		t.Errorf("the hybrid request blames the alert %q, and the classical one is %+v", alert, profiles[0].requests[0])
	}
}

func TestATimeoutInMidResponseKeepsItsFirstByte(t *testing.T) {
	t.Parallel()
	// The early loss ends slow start, so the response needs many times the timeout.
	_, profiles := sweepOpenSSL(t, "tls: hybrid\nrtt: 100ms\nresponse: 2MB\ndrop: server-data:12\ntimeout: 2s\nwarmup: 0\nrequests: 1\nremeasure: 0")
	if r := profiles[0].requests[0]; r.OK || !r.TTFB.Known || !strings.Contains(r.Diagnosis, "still arriving") {
		t.Errorf("%+v", r)
	}
}
