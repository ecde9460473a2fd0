package main

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/internal/need"
	"github.com/pqlab/pqlab/internal/stacktest"
)

const (
	docCapture = "testdata/lossy.pcapng"
	docKeyLog  = "testdata/lossy.keylog"

	// docArchiveGrid is measured once, and stands for every archive that a page reads.
	docArchiveGrid = `
stack: openssl-3.5.0
tls: [classical, hybrid, fullpqc]
rtt: 50ms
loss: [0%, 3%]
requests: 3
warmup: 0
capture: all
remeasure: 0
`
	// One made-up record stands for the paper's data.
	docRecordFile = "data/raw/lab-server/openssl-3.4.1/70-netem-http-hybrid_mtu1400_rtt20_loss0p5.json"
	docRecord     = `{"samples": [{"ok": true, "ttfb_us": 70000, "total_us": 71000}]}`
)

// insideFolder keeps a page's path within the test's folder, and gives a pattern one match.
func insideFolder(name string) string {
	return path.Clean("/" + strings.NewReplacer("*", "1", "~", "home").Replace(name))[1:]
}

// provideFor makes the files that a call reads, and points it at them.
func (f *docFolder) provideFor(t *testing.T, call *docCall, line int) {
	for i := 1; i < len(call.flags); i++ {
		switch flag, name := call.flags[i-1], cmp.Or(insideFolder(call.flags[i]), "."); flag {
		case "--grid":
			call.flags[i] = name
			f.provideGrid(t, name, line)
		case "--keylog":
			call.flags[i] = name
			f.write(t, name, readDocFixture(t, docKeyLog))
		case "--before":
			call.flags[i] = name
			f.write(t, name, readDocFixture(t, docCapture))
		case "--out", "--svg", "--figures", "--junit":
			call.flags[i] = name
			mustForDocs(t, os.MkdirAll(filepath.Join(f.dir, path.Dir(name)), 0o755))
		}
	}
	for i, operand := range call.operands {
		name := cmp.Or(insideFolder(operand), "here")
		switch {
		case operand == "-" || !slices.Contains([]string{"pcap", "audit", "check", "archive import", "archive verify", "archive merge", "export", "report", "ladder", "lossmap"}, call.command):
			continue
		case f.has(name):
		case checkoutFile.MatchString(operand):
			f.copyFromCheckout(t, name)
		case call.command == "check":
			certificate, _ := makeDocCertificate(t)
			f.write(t, name, certificate)
		case call.command == "pcap" || call.command == "audit":
			f.write(t, name, readDocFixture(t, docCapture))
		case call.command == "archive import":
			f.write(t, path.Join(name, docRecordFile), []byte(docRecord))
		default:
			mustForDocs(t, os.CopyFS(filepath.Join(f.dir, name), os.DirFS(f.results.get(t))))
		}
		call.operands[i] = name
	}
}

// provideGrid leaves a name that it cannot place to pqlab, which looks for a built-in grid.
func (f *docFolder) provideGrid(t *testing.T, name string, line int) {
	if checkoutFile.MatchString(name) {
		f.copyFromCheckout(t, name)
		return
	}
	if f.has(name) && !f.savedGrids[name] || f.pqlab(t, "grids", name).Run() == nil {
		return
	}
	for _, grid := range slices.Backward(f.page.grids) {
		if grid.line < line {
			f.saveGrid(t, name, grid.text)
			return
		}
	}
	t.Fatalf("%s:%d: %s is not built in, and there is no grid above this line; show one, or name a built-in grid", f.page.name, line, name)
}

var docGridFile = regexp.MustCompile(`([\w./-]+\.pem)\b|\{render: *([^{}]+)\}`)

// saveGrid writes a grid, and beside it the files that it names.
func (f *docFolder) saveGrid(t *testing.T, name, text string) {
	f.savedGrids[name] = true
	f.write(t, name, []byte(text))
	certificate, key := makeDocCertificate(t)
	for _, match := range docGridFile.FindAllStringSubmatch(text, -1) {
		content := certificate
		if match[2] != "" {
			content = readDocFixture(t, checkoutPath("examples/nginx/nginx.conf"))
		} else if strings.Contains(match[1], "key") {
			content = key
		}
		f.write(t, path.Join(path.Dir(name), insideFolder(match[1]+match[2])), content)
	}
}

func makeDocCertificate(t *testing.T) (certificate, key []byte) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	mustForDocs(t, err)
	template := &x509.Certificate{DNSNames: []string{"example.test"}}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	key, keyErr := x509.MarshalPKCS8PrivateKey(private)
	mustForDocs(t, errors.Join(certificateErr, keyErr))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

// copyFromCheckout copies a folder, or a file with its neighbours.
func (f *docFolder) copyFromCheckout(t *testing.T, name string) {
	info, err := os.Stat(checkoutPath(name))
	mustForDocs(t, err)
	if f.has(name) {
		return
	}
	if !info.IsDir() {
		name = path.Dir(name)
	}
	mustForDocs(t, os.CopyFS(filepath.Join(f.dir, name), os.DirFS(checkoutPath(name))))
}

func (f *docFolder) has(name string) bool {
	_, err := os.Stat(filepath.Join(f.dir, name))
	return err == nil
}

func (f *docFolder) write(t *testing.T, name string, content []byte) {
	file := filepath.Join(f.dir, name)
	mustForDocs(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, content, 0o644)))
}

func readDocFixture(t *testing.T, file string) []byte {
	data, err := os.ReadFile(file)
	mustForDocs(t, err)
	return data
}

func mustForDocs(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// docArchive is the sweep of docArchiveGrid, made when a page first needs it.
type docArchive struct {
	dir   string
	once  sync.Once
	ready bool
}

func (a *docArchive) get(t *testing.T) string {
	need.Root(t)
	stacktest.OpenSSL(t)
	out := filepath.Join(a.dir, "out")
	a.once.Do(func() {
		folder := &docFolder{dir: a.dir}
		folder.write(t, "tiny.yaml", []byte(docArchiveGrid))
		folder.succeed(t, "sweep", "--grid", "tiny.yaml", "--out", out)
		mustForDocs(t, addMadeUpMaps(out))
		a.ready = true
	})
	if !a.ready {
		t.Fatal("the archive that stands in here could not be made; another line's failure says why")
	}
	return out
}

// addMadeUpMaps gives each configuration a loss map of three packets, since a real one takes most of a minute.
func addMadeUpMaps(dir string) (err error) {
	swept, err := archive.Open(dir)
	if err != nil {
		return err
	}
	w, err := archive.Create(dir, swept.Manifest)
	if err != nil {
		return err
	}
	trials := []archive.Trial{{Packets: 3, TTFB: archive.Known(150.0)}}
	for i, packet := range []string{"syn", "synack", "client-data:1"} {
		trials = append(trials, archive.Trial{Lose: []int{i + 1}, Packets: 4, TTFB: archive.Known(1150.0), Packet: packet})
	}
	for i, profile := range swept.Manifest.Profiles {
		if axes := maps.Clone(profile.Axes); axes["loss_pct"] == "0" {
			delete(axes, "loss_pct")
			delete(axes, "repeat")
			err = errors.Join(err, w.AddMap(archive.LossMap{ID: fmt.Sprint("map", i), Run: swept.Runs[0].ID, Axes: axes, Timeout: 5000, Spans: []int{0, 3}, Trials: trials}))
		}
	}
	return errors.Join(err, w.Close())
}
