package capture_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pqlab/pqlab/capture"
)

func checkHellos(t *testing.T, what string, talk *talk) {
	t.Helper()
	got := talk.only(t).TLS
	if got == nil {
		t.Fatalf("%s: no TLS was found", what)
	}
	equal(t, what, []any{got.SNI, got.Version, got.Group, got.OfferedGroups, names(got)},
		[]any{"example.test", "TLS 1.3", "X25519MLKEM768", []string{"X25519MLKEM768", "X25519"}, []string{"ClientHello", "ServerHello"}})
}

func names(summary *capture.TLS) (list []string) {
	for _, m := range summary.Messages {
		list = append(list, m.Name)
	}
	return list
}

func TestHellosSplitAtAnyByte(t *testing.T) {
	inRecords := func(hello []byte, at int) [][]byte {
		return [][]byte{append(record(22, hello[:at]), record(22, hello[at:])...)}
	}
	inSegments := func(hello []byte, at int) [][]byte { return [][]byte{record(22, hello)[:at], record(22, hello)[at:]} }
	inRuns := func(hello []byte, size int) [][]byte { return slices.Collect(slices.Chunk(record(22, hello), size)) }
	hellos := [2][]byte{clientHello("example.test"), serverHello()}
	for name, split := range map[string]func([]byte, int) [][]byte{"records": inRecords, "segments": inSegments, "runs": inRuns} {
		for _, preamble := range []string{"", "STARTTLS\r\n"} {
			for at := 1; at < len(hellos[client]) && !t.Failed(); at++ {
				talk := connect(1, 2)
				talk.say(client, []byte(preamble))
				talk.say(server, []byte(preamble))
				for side, hello := range hellos {
					talk.say(side, split(hello, min(at, len(hello)-1))...)
				}
				checkHellos(t, fmt.Sprintf("%s at %d after %q", name, at, preamble), talk)
			}
		}
	}
}

func TestHelloArrivesBackwards(t *testing.T) {
	talk := connect(1, 2)
	talk.say(client, slices.Collect(slices.Chunk(record(22, clientHello("example.test")), 9))...)
	slices.Reverse(talk.packets[3:])
	talk.say(server, record(22, serverHello()))
	checkHellos(t, "backwards", talk)
}

func TestSTARTTLS(t *testing.T) {
	hello := record(22, clientHello("example.test"))
	for name, pieces := range map[string][][]byte{
		"in a segment of its own":      {[]byte("STARTTLS\r\n"), hello},
		"behind the command":           {append([]byte("STARTTLS\r\n"), hello...)},
		"after a long preamble":        {make([]byte, 9000), hello},
		"after bytes that resemble it": {{22}, []byte("no"), []byte("hello"), {22, 3, 1, 0}, hello},
	} {
		talk := connect(1, 2)
		talk.say(server, []byte("220 ready\r\n"))
		talk.say(client, pieces...)
		talk.say(server, []byte("220 go ahead\r\n"), record(22, serverHello()))
		checkHellos(t, name, talk)
	}
}

func TestHelloNamesTheClientInMidStream(t *testing.T) {
	talk := connect(1, 2).exchange()
	talk.packets = talk.packets[3:]
	c := talk.only(t)
	equal(t, "client", []any{c.ClientBasis, c.Client.String(), c.TLS.Complete}, []any{"hello", "10.0.0.2:50000", true})
}

func TestFlightIsInferredWithoutKeys(t *testing.T) {
	got := connect(1, 2).exchange().only(t).TLS
	equal(t, "names", names(got), []string{
		"ClientHello", "ServerHello", "EncryptedExtensions", "Certificate", "CertificateVerify", "Finished",
		"Finished", "ApplicationData", "ApplicationData",
	})
	for i, m := range got.Messages {
		equal(t, m.Name+" is inferred", m.Inferred, i >= 2)
	}
	equal(t, "flight", got.ServerFlightBytes, len(record(22, serverHello()))+len(sealed(23, 420, 90, 53)))
}

func TestAlertInPlaceOfServerHello(t *testing.T) {
	talk := connect(1, 2)
	talk.say(client, record(22, clientHello("example.test")))
	talk.say(server, record(21, []byte{2, 40}))
	got := talk.only(t).TLS
	equal(t, "alerts", fmt.Sprint(got.Alerts, got.Complete), "[{false true handshake_failure}] false")
}

func TestSNICannotDriveATerminal(t *testing.T) {
	talk := connect(1, 2)
	talk.say(client, record(22, clientHello("\x1b]0;x\a\r\n\x9b\x7f\u202e.test")))
	equal(t, "SNI", talk.only(t).TLS.SNI, `\x1b]0;x\x07\x0d\x0a\x9b\x7f\xe2\x80\xae.test`)
}
