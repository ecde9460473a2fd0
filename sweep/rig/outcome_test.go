//go:build linux

package rig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

// answer is a script for testdata/scripted.py, and the record that it must give.
type answer struct {
	script  string
	status  int
	failure string
}

const (
	wholeOK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	shortOK = "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok"
	chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"
)

func empty(status string) string { return "HTTP/1.1 " + status + "\r\nContent-Length: 0\r\n\r\n" }

// scripted opens a rig on that server, whose grid expects 404, and returns a way to script it.
func scripted(t *testing.T, setup Setup, first string) (*Rig, func(string)) {
	t.Helper()
	program, err := filepath.Abs("testdata/scripted.py")
	check(t, err)
	script := filepath.Join(t.TempDir(), "script")
	write := func(text string) { check(t, os.WriteFile(script, []byte(text), 0o600)) }
	write(first)
	setup.ServerCommand, setup.Statuses = []string{need.Tool(t, "python3"), program, "{address}", "{port}", "{cert}", "{key}", script}, []int{404}
	r, err := Open(t.Context(), setup)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r, write
}

func (want answer) check(t *testing.T, got archive.Request) {
	t.Helper()
	timed := want.failure == "" || want.failure == timedOut
	if got.OK != (want.failure == "") || !strings.Contains(got.Error, want.failure) || got.Status.Value != want.status || got.TTFB.Known != timed || got.Alert != "" {
		t.Errorf("%.70q gave ok %v, error %q, status %v, first byte %v, alert %q", want.script, got.OK, got.Error, got.Status, got.TTFB, got.Alert)
	}
	if want.failure == timedOut && !strings.Contains(got.Diagnosis, "the response") {
		t.Errorf("a timeout in mid-response has the diagnosis %q", got.Diagnosis)
	}
}

func requireAnswers(t *testing.T, setup Setup, answers ...answer) {
	t.Helper()
	r, write := scripted(t, setup, "keep\n"+wholeOK)
	for _, want := range answers {
		if write(want.script); strings.HasPrefix(want.script, "wait") {
			r.setup.Timeout = 2 * time.Second
		}
		result, err := r.Request(t.Context(), lab.Trial{})
		check(t, err)
		want.check(t, result.Record)
	}
}

func TestEveryStackClientJudgesAResponseAlike(t *testing.T) {
	for _, name := range []string{"go", "go persistent", "openssl", "openssl persistent"} {
		setup := ownSetup(t)
		if strings.HasPrefix(name, "openssl") {
			setup.ClientStack = stacktest.OpenSSL(t)
		}
		if strings.HasSuffix(name, "persistent") {
			setup.Persistent = new(persistent.Pool)
		}
		t.Run(name, func(t *testing.T) {
			requireAnswers(t, setup,
				answer{"fin\n" + wholeOK, 200, ""},
				answer{"rst\n" + wholeOK, 200, ""},
				answer{"rst\n" + chunked + "0\r\n\r\n", 200, ""},
				answer{"fin\nHTTP/1.0 200 OK\r\n\r\n" + strings.Repeat("x", 100000), 200, ""},
				answer{"fin\nHTTP/1.1 204 No Content\r\n\r\n", 204, ""},
				answer{"fin\n" + empty("404 Not Found"), 404, ""},
				answer{"notify\n" + empty("403 Forbidden"), 403, "HTTP status 403"},
				answer{"fin\nHTTP/1.1 103 Early Hints\r\n\r\n" + empty("502 Oh"), 502, "HTTP status 502 Bad Gateway"},
				answer{"notify\n" + shortOK, 200, "it has 2 bytes, and its Content-Length is 9"},
				answer{"fin\n" + shortOK, 200, "cut short"},
				answer{"notify\n" + chunked, 200, "no last chunk"},
				answer{"notify\nHTTP/1.1 200 OK\r\nContent-", 0, "head is cut short"},
				answer{"fin\n", 0, "response"},
				answer{"notify\nhello\n", 0, "not HTTP"},
				answer{"wait\n" + shortOK, 200, timedOut},
			)
		})
	}
}

func TestAWholeResponseNeedsNoClose(t *testing.T) {
	requireAnswers(t, ownSetup(t), answer{"wait\n" + wholeOK, 200, ""})
}

func TestAKeptConnectionJudgesEachResponse(t *testing.T) {
	setup := ownSetup(t)
	setup.Persistent, setup.Endpoint.Session = new(persistent.Pool), endpoint.KeptAlive
	requireAnswers(t, setup,
		answer{"keep\n" + chunked + "0\r\n\r\n", 200, ""},
		answer{"keep\n" + empty("404 Not Found"), 404, ""},
		answer{"keep\n" + empty("500 Oh"), 500, "HTTP status 500"})
}

func TestALoadRecordsStatuses(t *testing.T) {
	want, seen := answer{"fin\n" + empty("503 Busy"), 503, "HTTP status 503"}, 0
	r, _ := scripted(t, ownSetup(t), want.script)
	_, err := r.Load(t.Context(), lab.Trial{}, Load{Requests: 4, Open: 2}, func(_ int, result *Result) error {
		seen++
		want.check(t, result.Record)
		return nil
	})
	if check(t, err); seen != 4 {
		t.Errorf("%d records of 4", seen)
	}
}

func TestAClientCommandIsJudgedByTheWire(t *testing.T) {
	need.Tool(t, "curl")
	for name, script := range map[string]string{
		"its own keys":      "curl -qsk https://{host}/",
		"the server's keys": "env -u SSLKEYLOGFILE curl -qskf https://{host}/",
	} {
		t.Run(name, func(t *testing.T) {
			setup := ownSetup(t)
			setup.ClientCommand = []string{"sh", "-c", script}
			requireAnswers(t, setup,
				answer{"fin\n" + wholeOK, 200, ""},
				answer{"notify\n" + empty("404 Not Found"), 404, ""},
				answer{"notify\n" + empty("502 Oh"), 502, "HTTP status 502"},
				answer{"notify\n" + shortOK, 200, "exit status 18"})
		})
	}
	setup := ownSetup(t)
	setup.ClientCommand = []string{"sh", "-c", "curl -qsk https://{host}/; true"}
	requireAnswers(t, setup, answer{"notify\n", 0, "exited with 0 but got no response"})
}

func TestACommandsWordsStayOutOfItsRecord(t *testing.T) {
	setup := ownSetup(t)
	setup.ClientCommand = []string{"sh", "-c", "echo swordfish >&2; exit 3"}
	for _, setup.KeepSecrets = range []bool{false, true} {
		if said := requestWith(t, setup).Record.Error; !strings.Contains(said, "exit status 3") || strings.Contains(said, "swordfish") != setup.KeepSecrets {
			t.Errorf("keeping secrets %v, the error is %q", setup.KeepSecrets, said)
		}
	}
}

func TestTheBrowsersGroupIsTheServersChoice(t *testing.T) {
	openssl := stacktest.OpenSSL(t)
	for _, c := range []struct{ key, options, want string }{
		{"mldsa44", "-groups X25519MLKEM768:X25519", "X25519MLKEM768"},
		{"P-256", "-groups X25519:X25519MLKEM768 -serverpref", "X25519"},
		{"P-256", "-groups P-384", "P-384"},
		{"P-256", "-groups P-256 -tls1_2", "P-256"},
		{"P-256", "-groups MLKEM1024", "none"},
	} {
		setup := ownSetup(t)
		var err error
		setup.Endpoint.Credentials, err = openssl.MakeCredentials(t.Context(), t.TempDir(), []string{c.key})
		check(t, err)
		setup.Stack, setup.AskAsBrowser = openssl, true
		setup.ServerCommand = strings.Fields("openssl s_server -www -accept {host} -cert {cert} -key {key} " + c.options)
		r, err := Open(t.Context(), setup)
		check(t, err)
		var batch archive.Batch
		r.Describe(&batch)
		if check(t, r.Close()); batch.BrowserGroup != c.want {
			t.Errorf("%s with %s gave a browser %q, want %q", c.key, c.options, batch.BrowserGroup, c.want)
		}
	}
}

func TestTheBrowsersHelloSparesAFragileServer(t *testing.T) {
	setup := ownSetup(t)
	setup.AskAsBrowser, setup.Lab.IPv6 = true, true
	requireAnswers(t, setup, answer{"fin\n" + wholeOK, 200, ""})
}
