package paper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/archive"
)

var operationNames = []string{"keygen", "encaps", "decaps", "sign", "verify"}

// maxFailures bounds a count that becomes as many requests. The paper made 10 attempts.
const maxFailures = 1000

// speedRecord holds timings of primitives, and of whole s_client connections.
type speedRecord struct {
	Metadata struct {
		Generated string `json:"generated_at"`
	}
	Environment environment
	Results     []struct {
		Algorithm  string
		IsTLS      bool `json:"is_tls"`
		Operations map[string]struct {
			Micros []float64 `json:"timings_us"`
		}
	}
	Connections []struct {
		Group     string `json:"kem_algorithm"`
		Cert      string `json:"sig_algorithm"`
		Successes int    `json:"success_count"`
		Failures  int    `json:"fail_count"`
	} `json:"tls_details"`
}

func readSpeed(f file, data []byte) (record, error) {
	var s speedRecord
	if err := decode(data, &s); err != nil {
		return record{}, err
	}
	if err := s.check(); err != nil {
		return record{}, err
	}
	r, err := newRecord(f, s.Environment)
	if err != nil {
		return r, err
	}
	// 3.5.0 cannot time ML-DSA, so its folder holds a record that 3.4.1 made.
	r.release = cmp.Or(s.Environment.release(), r.release)
	r.profiles = append(s.primitives(), s.connections()...)
	for i := range r.profiles {
		r.profiles[i].batch.Started = parseTime(s.Metadata.Generated)
	}
	return r, nil
}

func (s speedRecord) check() error {
	if s.Results == nil {
		return errors.New("it has no results")
	}
	for i, result := range s.Results {
		if result.Algorithm == "" {
			return fmt.Errorf("result %d names no algorithm", i+1)
		}
		for _, operation := range result.Operations {
			if slices.ContainsFunc(operation.Micros, func(micros float64) bool { return micros <= 0 }) {
				return fmt.Errorf("%s has a timing that is missing or not positive", result.Algorithm)
			}
		}
	}
	failures := 0
	for _, c := range s.Connections {
		if failures += c.Failures; c.Failures < 0 || c.Failures > maxFailures || failures > maxFailures {
			return fmt.Errorf("tls_details counts fewer than 0 or more than %d failures", maxFailures)
		}
	}
	return nil
}

func (s speedRecord) primitives() (profiles []Profile) {
	for _, result := range s.Results {
		var p Profile
		algorithm := algorithmName(result.Algorithm)
		for _, name := range operationNames {
			if micros := result.Operations[name].Micros; len(micros) > 0 && !result.IsTLS {
				p.batch.Operations = append(p.batch.Operations, archive.Operation{Algorithm: algorithm, Name: name, Micros: micros})
			}
		}
		if p.batch.Operations != nil {
			p.Axes = map[string]string{"primitive": algorithm}
			profiles = append(profiles, p)
		}
	}
	return profiles
}

// connections gives each s_client run a request with only a total time. The
// record does not say when the failures came, so they go last.
func (s speedRecord) connections() (profiles []Profile) {
	place := map[configuration]int{}
	add := func(c configuration, r archive.Request) {
		i, known := place[c]
		if !known {
			var p Profile
			p.Axes = connectionAxes(c)
			p.Axes["response"] = "none"
			i, place[c], profiles = len(profiles), len(profiles), append(profiles, p)
		}
		r.Index = len(profiles[i].batch.Requests)
		profiles[i].batch.Requests = append(profiles[i].batch.Requests, r)
	}
	for _, result := range s.Results {
		group, cert, _ := strings.Cut(result.Algorithm, "+")
		for _, micros := range result.Operations["handshake"].Micros {
			add(configuration{algorithmName(group), algorithmName(cert)}, archive.Request{OK: true, Total: milliseconds(&micros)})
		}
	}
	for _, counts := range s.Connections {
		c := configuration{algorithmName(counts.Group), algorithmName(counts.Cert)}
		// Failures without the successes beside them would read as a total loss.
		if _, timed := place[c]; timed || counts.Successes == 0 {
			for range counts.Failures {
				add(c, archive.Request{Error: unexplainedFailure})
			}
		}
	}
	return profiles
}
