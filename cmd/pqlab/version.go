package main

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/module"
	"golang.org/x/mod/semver"
)

// buildVersion is set by `make VERSION=...`, and overrides all else.
var buildVersion string

// exportStamp is filled in by `git archive`, whose trees have no .git for Go to read.
const exportStamp = "$Format:%H %ct %(describe:tags,match=v[0-9]*)$"

// version is one line that names the commit and is also the package's version.
func version() string {
	if buildVersion != "" {
		return buildVersion
	}
	return builtFrom().version()
}

// source is what is known of the tree that was built.
type source struct {
	// module is Go's version of it: a tag, or a pseudo-version between tags.
	module    string
	commit    string
	committed time.Time
}

func builtFrom() source {
	info, ok := debug.ReadBuildInfo()
	if !ok || !strings.HasPrefix(info.Main.Version, "v") {
		return exportedSource(exportStamp)
	}
	built := source{module: info.Main.Version}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			built.commit = setting.Value
		case "vcs.time":
			built.committed, _ = time.Parse(time.RFC3339, setting.Value) // the zero time means unknown
		}
	}
	return built
}

// exportedSource gives an exported tree the version that Go gives a clone of its commit.
func exportedSource(stamp string) source {
	head := regexp.MustCompile(`^([0-9a-f]{40,}) (\d+) (.*)$`).FindStringSubmatch(stamp)
	if head == nil {
		return source{}
	}
	seconds, _ := strconv.ParseInt(head[2], 10, 64) // git wrote these digits
	built := source{commit: head[1], committed: time.Unix(seconds, 0).UTC()}
	tag := regexp.MustCompile(`-\d+-g[0-9a-f]+$`).ReplaceAllString(head[3], "")
	switch {
	case semver.Canonical(tag) != tag || tag == "":
		built.module = module.PseudoVersion("", "", built.committed, built.commit[:12])
	case tag != head[3]:
		built.module = module.PseudoVersion("", tag, built.committed, built.commit[:12])
	default:
		built.module = tag
	}
	return built
}

// version respells Go's version so that dpkg sorts it as Go does: a tilde, in
// place of the hyphen, comes before the release that it leads to.
func (s source) version() string {
	if s.module == "" {
		return "0~unknown"
	}
	text, dirty := strings.CutSuffix(strings.TrimPrefix(s.module, "v"), "+dirty")
	text = strings.ReplaceAll(strings.Replace(text, "-", "~", 1), "-", ".")
	if short := fmt.Sprintf("%.12s", s.commit); !strings.HasSuffix(text, short) {
		text += "+" + short
	}
	if dirty {
		text += "+dirty"
	}
	return text
}
