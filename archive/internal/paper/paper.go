// Package paper reads the archive that Dubetskyy and Cano published with their
// study, and restates it in pqlab's records. docs/paper.md describes the import.
package paper

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pqlab/pqlab/archive"
)

// credit is the attribution that the data's licence asks for.
const credit = "Data: V. Dubetskyy and M.-D. Cano, github.com/trustlabupct/pqc-tls-openssl-benchmarks, " +
	"licensed CC BY 4.0 (creativecommons.org/licenses/by/4.0/). Converted to pqlab's format, with times in milliseconds."

// axisOrder lists every axis that a record can fill, in column order.
var axisOrder = []string{
	"stack", "tls", "mtu", "rtt_ms", "loss_pct", "repeat", "link", "layout", "client", "group", "cert",
	"initcwnd", "isolate", "verify", "drop", "session", "workers", "response", "primitive",
}

// Data is what could be read, and an account of every other file.
type Data struct {
	// Runs has one run for each host.
	Runs     []archive.Run
	Profiles []Profile
	Account

	sums map[string]checksums // by folder
	// origins holds the hash of the record behind each profile ID.
	origins map[string][sha256.Size]byte
}

// Account says what became of each file.
type Account struct {
	// Imported counts records by kind, and Skipped counts files by reason.
	Imported, Skipped map[string]int
	// Checked counts the imported records that the authors' SHA256SUMS vouches for.
	Checked int
	// Damaged files are left out. Doubtful ones contradict their path, and are imported.
	Damaged, Doubtful []archive.Fault
}

// Profile is a profile with its only batch.
type Profile struct {
	archive.Profile
	batch archive.Batch
	// samples stand for the batch's requests, in a fraction of the memory.
	samples []sample
	repeat  int
}

// Batch returns the profile's measurements.
func (p Profile) Batch() archive.Batch {
	b := p.batch
	for i, s := range p.samples {
		b.Requests = append(b.Requests, s.request(i))
	}
	return b
}

// record is one published file, understood.
type record struct {
	host, release string
	environment   environment
	profiles      []Profile
	doubts        []string
}

// Read reads the records in and below some files and folders. It fails only
// where the sources cannot be listed or are too large; a bad record goes into Data.Damaged.
func Read(ctx context.Context, sources []string) (*Data, error) {
	d := &Data{
		Account: Account{Imported: map[string]int{}, Skipped: map[string]int{}},
		sums:    map[string]checksums{}, origins: map[string][sha256.Size]byte{},
	}
	files, err := d.list(ctx, sources)
	if err == nil {
		err = checkTotal(files)
	}
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := d.add(f); err != nil {
			d.damaged(f.shown, err)
		}
	}
	return d, nil
}

func (d *Data) damaged(name string, err error) {
	d.Damaged = append(d.Damaged, archive.Fault{File: name, Problem: err.Error()})
}

func (d *Data) add(f file) error {
	data, checked, err := d.load(f)
	if err != nil {
		return err
	}
	var r record
	switch f.kind {
	case kindSpeed:
		r, err = readSpeed(f, data)
	case kindPacketization:
		r, err = d.readPacketization(f, data)
	default:
		r, err = readHTTP(f, data)
	}
	if err != nil {
		return err
	}
	if len(r.profiles) == 0 {
		d.Skipped["records with no timings"]++
		return nil
	}
	hash, before := sha256.Sum256(data), len(d.Profiles)
	for _, p := range r.profiles {
		p.Axes["stack"], p.batch.Link = stackName(r.release), p.Axes["link"]
		p.batch.Run, p.batch.Source = "paper-"+r.host, f.published
		if d.identify(&p, r.host, hash) {
			d.Profiles = append(d.Profiles, p)
			d.noteRun(r, p.batch)
		}
	}
	if len(d.Profiles) == before {
		d.Skipped["copies of an imported record"]++
		return nil
	}
	for _, doubt := range r.doubts {
		d.Doubtful = append(d.Doubtful, archive.Fault{File: f.shown, Problem: doubt})
	}
	d.Imported[f.kind]++
	if checked {
		d.Checked++
	}
	return nil
}

// identify gives a profile the first free repeat, so that two runs of one
// condition are never pooled. It reports false for a copy of an earlier record.
func (d *Data) identify(p *Profile, host string, origin [sha256.Size]byte) bool {
	maps.DeleteFunc(p.Axes, func(_, value string) bool { return value == "" })
	for repeat := max(p.repeat, 1); ; repeat++ {
		p.Axes["repeat"] = strconv.Itoa(repeat)
		p.ID = profileID(host, p.Axes)
		earlier, taken := d.origins[p.ID]
		if !taken {
			break
		}
		if earlier == origin {
			return false
		}
	}
	d.origins[p.ID] = origin
	p.batch.Profile, p.Batches, p.Requests = p.ID, 1, len(p.samples)+len(p.batch.Requests)
	return true
}

var unsafeInID = regexp.MustCompile(`[^a-z0-9._-]+`)

func profileID(host string, axes map[string]string) string {
	const longest = 120
	words := []string{host, axes["stack"], cmp.Or(axes["tls"], axes["primitive"])}
	for _, part := range [][2]string{{"mtu", "mtu"}, {"rtt_ms", "rtt"}, {"loss_pct", "loss"}, {"workers", "w"}, {"repeat", "r"}} {
		if value := axes[part[0]]; value != "" {
			words = append(words, part[1]+value)
		}
	}
	readable := unsafeInID.ReplaceAllString(strings.ToLower(strings.Join(words, "_")), "-")
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", host, axes)) // fmt sorts a map's keys
	return fmt.Sprintf("%s_%x", readable[:min(len(readable), longest)], sum[:6])
}

func (d *Data) noteRun(r record, b archive.Batch) {
	i := slices.IndexFunc(d.Runs, func(run archive.Run) bool { return run.ID == b.Run })
	if i < 0 {
		i, d.Runs = len(d.Runs), append(d.Runs, archive.Run{ID: b.Run, Host: archive.Host{Name: r.host}, Credit: credit})
	}
	run := &d.Runs[i]
	run.Host.CPU, run.Host.Kernel = cmp.Or(run.Host.CPU, r.environment.CPU), cmp.Or(run.Host.Kernel, r.environment.Kernel)
	if !b.Started.IsZero() && (run.Started.IsZero() || b.Started.Before(run.Started)) {
		run.Started = b.Started
	}
	name := stackName(r.release)
	j := slices.IndexFunc(run.Stacks, func(s archive.Stack) bool { return s.Name == name })
	if j < 0 {
		j, run.Stacks = len(run.Stacks), append(run.Stacks, archive.Stack{Name: name, Version: "OpenSSL " + r.release})
	}
	run.Stacks[j].ProviderVersion = cmp.Or(run.Stacks[j].ProviderVersion, r.environment.Provider)
}

// Manifest plans exactly what was read, on the axes that any profile fills.
func (d *Data) Manifest() archive.Manifest {
	m := archive.Manifest{Name: "published", Settings: map[string]string{"imported": "pqc-tls-openssl-benchmarks"}}
	for _, axis := range axisOrder {
		if slices.ContainsFunc(d.Profiles, func(p Profile) bool { return p.Axes[axis] != "" }) {
			m.Axes = append(m.Axes, axis)
		}
	}
	for _, p := range d.Profiles {
		m.Profiles = append(m.Profiles, p.Profile)
	}
	return m
}
