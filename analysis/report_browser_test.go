package analysis_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pqlab/pqlab/analysis/audit"
	"github.com/pqlab/pqlab/analysis/pcapview"
	"github.com/pqlab/pqlab/internal/need"
)

// tab is a browser that notes every complaint, and every request for anything but the page.
type tab struct {
	ctx        context.Context
	mu         sync.Mutex
	complaints []string
}

func newTab(t *testing.T) *tab {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(need.Tool(t, "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stop)
	b := &tab{}
	b.ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(stop)
	must(t, chromedp.Do(b.ctx))
	return b
}

func (b *tab) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, "exception: "+e.ExceptionDetails.Text)
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, fmt.Sprint("console: ", e.Type))
	case *log.EventEntryAdded:
		b.complaints = append(b.complaints, "log: "+e.Entry.Text)
	case *network.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.HasPrefix(url, "data:") && !strings.HasSuffix(url, "/report.html") {
			b.complaints = append(b.complaints, "request: "+url)
		}
	}
}

func (b *tab) heard() (complaints []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	complaints, b.complaints = b.complaints, nil
	return complaints
}

func (b *tab) open(t *testing.T, page string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	must(t, os.WriteFile(path, []byte(page), 0o644))
	must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(1280, 800), chromedp.Navigate("file://"+path)))
}

func evaluate[T any](t *testing.T, b *tab, script string) T {
	t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	must(t, err)
	return value
}

// column returns a column of the profile table's shown rows.
func (b *tab) column(t *testing.T, name string) []string {
	t.Helper()
	return evaluate[[]string](t, b, `[...document.querySelectorAll("#table-profiles tbody tr")].filter(tr => tr.checkVisibility())
		.map(tr => tr.cells[document.querySelector("#table-profiles th[title=`+name+`]").cellIndex].firstChild.textContent.trim())`)
}

// renaming gives every server a name that is markup.
type renaming struct{ *audit.Set }

func (r renaming) Add(e pcapview.Entry) error {
	e.TLS.SNI = markupName
	return r.Set.Add(e)
}

func auditPage(t *testing.T) string {
	set := audit.NewSet(audit.ByName, true)
	scan := pcapview.Scan{View: renaming{set}, SomeLadders: audit.KeepsPackets, Stderr: io.Discard}
	_, err := scan.Run(t.Context(), []string{"../cmd/pqlab/testdata/lossy.pcapng"})
	var page strings.Builder
	must(t, errors.Join(err, audit.New(set, set, false).WritePage(&page)))
	return page.String()
}

func TestReportInBrowser(t *testing.T) {
	b := newTab(t)
	pages := map[string]string{"audit": auditPage(t)}
	for name, dirs := range reportCases(t) {
		pages[name] = reportOf(t, dirs...)
	}
	for name := range pages {
		t.Run(name, func(t *testing.T) {
			b.open(t, pages[name])
			must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(375, 700)))
			evaluate[int](t, b, `[...document.querySelectorAll("details")].map(d => d.open = true).length`)
			for claim, script := range map[string]string{
				"fits a phone":          `document.documentElement.scrollWidth <= document.documentElement.clientWidth`,
				"fits each figure":      `[...document.querySelectorAll("picture img")].every(i => i.getBoundingClientRect().right <= innerWidth)`,
				"has its style":         `getComputedStyle(document.body).maxWidth != "none"`,
				"draws every image":     `[...document.images].every(i => i.naturalWidth > 0)`,
				"links to its sections": `[...document.querySelectorAll("nav a")].every(a => document.querySelector(a.hash))`,
				"keeps names as text":   `document.scripts.length == 1 && !document.querySelector("i")`,
			} {
				if !evaluate[bool](t, b, script) {
					t.Errorf("it is untrue that the page %s", claim)
				}
			}
			if complaints := b.heard(); complaints != nil {
				t.Errorf("the browser complained: %q", complaints)
			}
		})
	}

	t.Run("names survive", func(t *testing.T) {
		b.open(t, pages["markup"])
		if names := b.column(t, "tls"); !slices.Contains(names, markupName) {
			t.Errorf("tls holds %q, want %q", names, markupName)
		}
	})

	t.Run("sorts and filters by keyboard", func(t *testing.T) {
		b.open(t, pages["grid"])
		for _, want := range [][]string{{"20", "100"}, {"100", "20"}} {
			must(t, chromedp.Do(b.ctx, chromedp.Focus(chromedp.CSS("#table-profiles th[title=rtt_ms] button")), chromedp.KeyEvent(kb.Enter)))
			if got := slices.Compact(b.column(t, "rtt_ms")); !slices.Equal(got, want) {
				t.Errorf("sorted to %v, want %v", got, want)
			}
		}
		for filter, want := range map[string]int{"Hybrid": 4, "hybrid rtt=20": 2, "p50 > 200 loss!=0": 2, "rtt_ms=2": 0, "nothing=1": 0, " ": 8} {
			evaluate[string](t, b, `document.querySelector("input[type=search]").value = ""`)
			must(t, chromedp.Do(b.ctx, chromedp.SendKeys(chromedp.CSS("input[type=search]"), filter)))
			if got := b.column(t, "tls"); len(got) != want {
				t.Errorf("%q keeps %v, want %d rows", filter, got, want)
			}
		}
		const extraShown = `document.querySelector("#table-profiles th[title=planned_requests]").checkVisibility()`
		before := evaluate[bool](t, b, extraShown)
		must(t, chromedp.Do(b.ctx, chromedp.Focus(chromedp.CSS("input[type=checkbox]")), chromedp.KeyEvent(" ")))
		if before || !evaluate[bool](t, b, extraShown) {
			t.Error("All columns does not reveal planned_requests")
		}
		if complaints := b.heard(); complaints != nil {
			t.Errorf("the browser complained: %q", complaints)
		}
	})

	// This also proves that the tab would have heard of a fault above.
	t.Run("refuses another file", func(t *testing.T) {
		b.open(t, strings.Replace(pages["one"], "<main>", `<main><img src="other.png">`, 1))
		evaluate[int](t, b, "0")
		if complaints := strings.Join(b.heard(), "\n"); !strings.Contains(complaints, "Content Security Policy") {
			t.Errorf("the browser said %q", complaints)
		}
	})

	t.Run("reads without script", func(t *testing.T) {
		_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
		must(t, err)
		b.open(t, pages["grid"])
		if rows := b.column(t, "p99_ms"); len(rows) != 8 || evaluate[bool](t, b, `document.querySelector(".controls").checkVisibility()`) {
			t.Errorf("want 8 rows and no controls, got %v", rows)
		}
	})
}
