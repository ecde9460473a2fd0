package capture_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/capture/fact"
)

func TestSavedHandshakesSayHowTheyEnded(t *testing.T) {
	for _, want := range []struct {
		file, how, by, cause, says string
		total                      time.Duration
	}{
		{"reset-after-hello", fact.WasReset, fact.ByPath, capture.CauseConnectionReset,
			"post-quantum ClientHello that spans 2 segments; that reset came sooner than the server could answer, and its TTL is 250", 43 * time.Millisecond},
		{"close-after-hello", fact.Closed, "server", capture.CauseConnectionClosed, "without answering, after a post-quantum ClientHello that spans 2", 81 * time.Millisecond},
		{"refused", fact.Refused, "", capture.CauseConnectionRefused, "a reset answered the SYN", 40 * time.Millisecond},
		{"silent-server", fact.WentSilent, "server", capture.CauseServerBusy, "later the client closed", 10120 * time.Millisecond},
		{"half-a-hello", fact.WentSilent, "", capture.CauseUnknown, "last 267 bytes never came", 10040 * time.Millisecond},
	} {
		file, err := os.ReadFile("testdata/" + want.file + ".pcap")
		if err != nil {
			t.Fatal(err)
		}
		connections, _ := analyseFile(t, file, nil)
		c := connections[0]
		checkBreakdown(t, c)
		equal(t, want.file, []any{c.Ending.How, c.Ending.By, c.Breakdown.Ending.Cause, c.Breakdown.Total.Truncate(time.Millisecond)},
			[]any{want.how, want.by, want.cause, want.total})
		if text := c.Ending.Sentence(); !strings.Contains(text, want.says) {
			t.Errorf("%s: %q lacks %q", want.file, text, want.says)
		}
	}
}

func TestBytesThatOnlyTheTapMissedAreNotCalledMissing(t *testing.T) {
	k, hello := connect(1000, 5000), record(22, clientHello("example.test"))
	k.say(client, hello[:len(hello)-10], hello[len(hello)-10:])
	k.packets = k.packets[:len(k.packets)-1]
	k.wait(20*time.Millisecond).put(server, fin|ack, 0, nil)
	got := k.only(t).Ending
	equal(t, "ending", []any{got.How, got.After, got.Hello}, []any{fact.Closed, "ClientHello", fact.Hello{}})
}

func TestEndingsAreToldApart(t *testing.T) {
	const ms = time.Millisecond
	hello := func(k *talk) *talk {
		k.say(client, record(22, clientHello("example.test")))
		return k
	}
	end := func(k *talk, side int, flags byte) { k.put(side, flags|ack, k.sent[side], nil) }
	for name, c := range map[string]struct {
		script        func(*talk)
		how, by, then string
	}{
		"a reset after the response": {func(k *talk) { end(k.exchange(), server, rst) }, fact.Completed, "", fact.WasReset},
		"a close after the response": {func(k *talk) { k.exchange().close() }, fact.Completed, "", fact.Closed},
		"the capture ends":           {func(k *talk) { hello(k) }, fact.Unfinished, "", ""},
		"the client closes":          {func(k *talk) { end(hello(k).wait(5*ms), client, fin) }, fact.Abandoned, "client", ""},
		"the client resets":          {func(k *talk) { end(hello(k).wait(5*ms), client, rst) }, fact.Abandoned, "client", ""},
		"the server resets":          {func(k *talk) { end(hello(k).wait(20*ms), server, rst) }, fact.WasReset, "server", ""},
		"a reset comes too soon":     {func(k *talk) { end(hello(k).wait(2*ms), server, rst) }, fact.WasReset, fact.ByPath, ""},
		"a reset has another TTL": {func(k *talk) {
			end(hello(k).wait(20*ms), server, rst)
			k.packets[len(k.packets)-1].Data[8] = 250
		}, fact.WasReset, "", ""},
		"a reset answers the ACK before a late hello": {func(k *talk) {
			hello(k.wait(17*ms)).wait(3*ms).put(server, rst, 0, nil)
		}, fact.WasReset, "server", ""},
		"the tap misses the answer": {func(k *talk) {
			hello(k).wait(20*ms).say(server, record(22, serverHello()))
			k.packets = k.packets[:len(k.packets)-1]
			end(k, server, fin)
		}, "", "", ""},
		"at the server, a reset in the client's name has another TTL": {func(k *talk) {
			k.packets[1].Time = k.packets[0].Time.Add(ms / 50)
			end(hello(k).wait(5*ms), client, rst)
			k.packets[len(k.packets)-1].Data[8] = 250
		}, fact.WasReset, "", ""},
		"an alert, and then a reset": {func(k *talk) {
			hello(k).wait(20*ms).say(server, record(21, []byte{2, 40}))
			end(k, server, rst)
		}, fact.Alerted, "server", ""},
		"an alert answers a close": {func(k *talk) {
			end(hello(k).wait(20*ms), server, fin)
			k.say(client, record(21, []byte{2, 50}))
		}, fact.Closed, "server", ""},
		"the hello is never acknowledged": {func(k *talk) {
			hello(k).wait(2000*ms).put(client, ack, 0, record(22, clientHello("example.test")))
		}, fact.WentSilent, "", ""},
		"the client never answers the flight": {func(k *talk) {
			hello(k).wait(20*ms).say(server, append(record(22, serverHello()), sealed(23)...), sealed(420), sealed(90, 53))
			k.say(client, nil)
			end(k.wait(5000*ms), server, fin)
		}, fact.WentSilent, "client", fact.Closed},
	} {
		k := connect(1000, 5000)
		c.script(k)
		got := k.only(t).Ending
		equal(t, name, []string{got.How, got.By, got.Then}, []string{c.how, c.by, c.then})
	}
}
