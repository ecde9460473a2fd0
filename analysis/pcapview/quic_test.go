package pcapview

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

func scanQUIC(t *testing.T, newView func(io.Writer) View, name string, keys bool, filter Filter) string {
	t.Helper()
	var out bytes.Buffer
	scan := Scan{View: newView(&out), Filter: filter, Ladders: true, Stderr: io.Discard}
	if keys {
		scan.KeyLogs = []KeyLog{must(ReadKeyLog(need.Shared(t, "cases", "quic", name+".keylog")))}
	}
	must(scan.Run(t.Context(), []string{need.Shared(t, "cases", "quic", name+".pcap")}))
	return out.String()
}

func TestQUICIsShownInItsOwnWords(t *testing.T) {
	ofTCP := regexp.MustCompile(`SYN|TCP|[Ss]egment|record|HTTP/2|keep-alive`)
	withLadder := func(w io.Writer) View { return NewText(w, TextOptions{Top: 1, Ladder: true}) }
	for name, want := range map[string]string{
		"mldsa65":            `B Initial\+Handshake: ServerHello(?s:.*)~ wait [\d.]+ ms: amplification-limit ~`,
		"mldsa65-retry":      `QUIC version 1, Retry(?s:.*) B Retry -`,
		"first-initial-lost": `~ wait [\d.]+ ms: server-data-lost`,
		"deadlock":           `Groups +cannot tell(?s:.*)server-data-lost #1, never sent again.*\n.*<--- #2 `,
		"chromium":           `1 QUIC connection`,
	} {
		for _, keys := range []bool{true, false} {
			text := scanQUIC(t, withLadder, name, keys, Filter{})
			if !regexp.MustCompile(want).MatchString(text) || ofTCP.MatchString(text) || name != "deadlock" && strings.Contains(text, "never ended") {
				t.Errorf("%s, keys %v: want %s and no word of TCP's in\n%s", name, keys, want, text)
			}
		}
	}
}

func TestTransportIsAColumnAndAFilter(t *testing.T) {
	for transport, sni := range map[string]string{"quic": "h3.example.test", "tcp": "shop.example.test"} {
		var filter Filter
		if err := filter.Set("transport", strings.ToUpper(transport)); err != nil {
			t.Fatal(err)
		}
		if rows := csvRows(scanQUIC(t, NewCSV, "beside-tcp", false, filter)); len(rows) != 1 || rows[0]["transport"] != transport || rows[0]["sni"] != sni {
			t.Errorf("--transport %s keeps %v", transport, rows)
		}
		if text := scanQUIC(t, NewJSON, "beside-tcp", false, filter); !strings.Contains(text, `"transport":"`+transport+`"`) || strings.Contains(text, `"quic":{`) != (transport == "quic") {
			t.Errorf("--transport %s gives %s", transport, text)
		}
	}
	row := csvRows(scanQUIC(t, NewCSV, "hybrid-ecdsa", true, Filter{}))[0]
	if row["connect_ms"] != "" || !strings.HasPrefix(row["handshake_ms"], "106.") || !strings.HasPrefix(row["first_byte_ms"], "208.") {
		t.Errorf("the phases are %v", row)
	}
}
