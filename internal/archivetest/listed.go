package archivetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pqlab/pqlab/archive"
)

// Profile is a profile whose one batch a test spells out.
type Profile struct {
	// Axes is "key=value" pairs joined by commas. The others take a sweep's defaults.
	Axes  string
	Batch archive.Batch
	// Missing is how many more requests were planned.
	Missing int
}

const defaultAxes = "stack=openssl-3.5.0,tls=classical,mtu=1500,rtt_ms=0,loss_pct=0,repeat=1,link=builtin,layout=routed,client=s_client," +
	"group=X25519,cert=rsa2048,initcwnd=10,isolate=true,verify=true,drop=none,client_stack=same,response=page,session=fresh,workers=none," +
	"rate=none,mutual=false,hrr=false,compression=false,client_cpus=any,server_cpus=any,primitive=none"

// WriteProfiles writes an archive into a temporary folder, and returns that.
func WriteProfiles(t testing.TB, profiles ...Profile) string {
	t.Helper()
	dir, manifest := t.TempDir(), archive.Manifest{Name: "synthetic"}
	for i, p := range profiles {
		axes := map[string]string{}
		for pair := range strings.SplitSeq(strings.TrimSuffix(defaultAxes+","+p.Axes, ","), ",") {
			key, value, _ := strings.Cut(pair, "=")
			if axes[key] = value; !slices.Contains(manifest.Axes, key) {
				manifest.Axes = append(manifest.Axes, key)
			}
		}
		manifest.Profiles = append(manifest.Profiles, archive.Profile{ID: fmt.Sprintf("p%04d", i), Axes: axes, Requests: len(p.Batch.Requests) + p.Missing, Batches: 1})
	}
	w, err := archive.Create(dir, manifest)
	if err != nil {
		t.Fatal(err)
	}
	err = w.AddRun(archive.Run{ID: "synthetic", Version: "test", Host: archive.Host{Name: "synthetic"}})
	for i, p := range profiles {
		p.Batch.Profile, p.Batch.Run, p.Batch.Link = manifest.Profiles[i].ID, "synthetic", "builtin"
		err = errors.Join(err, w.AddBatch(p.Batch, archive.Captures{}))
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return dir
}

// Like returns a batch of 41 successes like r. Its start-up, first byte and
// total, where known, spread evenly over 1 ms on each side of r's own.
func Like(r archive.Request) (b archive.Batch) {
	for i := range 41 {
		one := r
		one.Index, one.OK = i, true
		for _, ms := range []*archive.Optional[float64]{&one.Startup, &one.TTFB, &one.Total} {
			if ms.Known {
				*ms = millis(ms.Value + float64(i-20)/20)
			}
		}
		b.Requests = append(b.Requests, one)
	}
	return b
}
