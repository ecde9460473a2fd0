package sweep

import (
	"bytes"
	"encoding/hex"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/analysis"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

// everyByte joins all that an archive and its report hold.
func everyByte(t *testing.T, out string) string {
	t.Helper()
	var all bytes.Buffer
	check(t, filepath.WalkDir(out, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			all.Write(readFile(t, path))
		}
		return err
	}))
	study, err := analysis.Load(out)
	check(t, err)
	check(t, study.WriteReport(&all))
	return all.String()
}

// decrypted is each client capture as tshark reads it, with the application data in hexadecimal.
func decrypted(t *testing.T, out string) (text string) {
	t.Helper()
	captures, err := filepath.Glob(filepath.Join(out, "profiles", "*", "*.client.pcapng"))
	check(t, err)
	for _, file := range captures {
		read, err := exec.Command(need.Tool(t, "tshark"), "-r", file, "-q", "-d", "tcp.port==4433,tls", "-z", "follow,tls,raw,0").Output()
		check(t, err)
		text += string(read)
	}
	return text
}

func TestTokensStayOutOfAnArchiveUnlessTheGridKeepsThem(t *testing.T) {
	need.Tool(t, "curl")
	stacktest.OpenSSL(t)
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	t.Setenv("SUDO_UID", sudoUID)
	check(t, exec.Command("chmod", "a+x", scratch, filepath.Dir(scratch)).Run())
	const grid = `# COMMENT-TOKEN
x-unused: NOTE-TOKEN
x-clients: &clients
  new: &new [curl, --disable, -sS, --cacert, "{root}", -H, "@headers", -H, "X-Key: ARGUMENT-TOKEN", --connect-to, "::{host}", "https://{name}:{port}/"]
stack: openssl-3.5.0
tls: classical
server_command: [env, A=SERVER-TOKEN, openssl, s_server, -www, -accept, "{host}", -cert, "{cert}", -key, "{key}"]
client_command:
  <<: *clients
  old: [sh, -c, "curl --disable -sS --tls-max 1.2 --cacert {root} -H @headers --connect-to ::{host} https://{name}:{port}/"]
`
	files := map[string][]byte{"headers": []byte("Authorization: Bearer FILE-TOKEN\n")}
	for _, keep := range []bool{false, true} {
		text := grid
		if keep {
			text += "keep_secrets: true\n"
		}
		out, log, err := sweepOwn(t, text, files)
		if err != nil {
			t.Fatal(err, log)
		}
		stored := everyByte(t, out)
		for _, secret := range []string{"COMMENT-TOKEN", "NOTE-TOKEN", "ARGUMENT-TOKEN", "SERVER-TOKEN", "CLIENT_TRAFFIC_SECRET", "SERVER_TRAFFIC_SECRET", "EXPORTER_SECRET", "CLIENT_RANDOM"} {
			if strings.Contains(stored, secret) != keep {
				t.Errorf("keep_secrets is %v, and the archive disagrees about %s", keep, secret)
			}
		}
		if strings.Contains(stored, scratch+"/pqlab-") || !strings.Contains(stored, "SERVER_HANDSHAKE_TRAFFIC_SECRET") {
			t.Error("the archive should hold the handshake's keys, and no temporary path")
		}
		opened := strings.Count(decrypted(t, out), hex.EncodeToString([]byte("FILE-TOKEN")))
		if want := map[bool]int{true: 2}[keep]; opened != want {
			t.Errorf("keep_secrets is %v, and tshark reads the token in %d captures, not %d", keep, opened, want)
		}
	}
}

func TestWhatAProgramSendsInTheClearOrPrintsIsNotStored(t *testing.T) {
	t.Parallel()
	need.Tool(t, "curl")
	// Only the trial request speaks TLS.
	const script = `mkdir tried && exec curl --disable -sk https://$2/
cat headers >/dev/udp/$1/53; curl --disable -s -m 2 -H @headers http://$2/; cat headers >&2; exit 1`
	out, log, err := sweepOwn(t, `{tls: classical, client_command: [bash, client.sh, "{address}", "{host}"]}`,
		map[string][]byte{"headers": []byte("Authorization: Bearer FILE-TOKEN\n"), "client.sh": []byte(script)})
	if err != nil {
		t.Fatal(err, log)
	}
	if _, profiles := readBack(t, out); !profiles[0].requests[1].Captured || profiles[0].requests[1].OK {
		t.Fatal("the failure's packets were not kept")
	}
	if strings.Contains(everyByte(t, out), "FILE-TOKEN") {
		t.Error("the archive holds the token")
	}
}
