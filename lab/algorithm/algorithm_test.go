package algorithm

import "testing"

func TestEverySpellingMeansOneAlgorithm(t *testing.T) {
	for _, g := range groups {
		for _, spelling := range g.spellings() {
			if got, _ := FindGroup(spelling); got.ID != g.ID {
				t.Errorf("%q gives group %d, want %d", spelling, got.ID, g.ID)
			}
		}
	}
	for _, k := range Keys {
		for _, spelling := range k.spellings() {
			if got, _ := CanonicalCert(spelling); got != k.Name {
				t.Errorf("%q gives %q, want %q", spelling, got, k.Name)
			}
		}
	}
}
