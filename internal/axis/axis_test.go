package axis

import "testing"

// An ID leaves out an axis whose text equals its default, so a default in another spelling would change every ID.
func TestDefaultsAreCanonical(t *testing.T) {
	for _, a := range All {
		if a.Has(Derived) || a.Default == "" {
			continue
		}
		set, err := a.Parse(a.WithUnit(a.Default))
		if err != nil {
			t.Fatalf("%s: %v", a.Key, err)
		}
		var v Values
		if set(&v); a.Text(&v) != a.Default {
			t.Errorf("%s has the default %s, which is written %s", a.Key, a.Default, a.Text(&v))
		}
	}
}

func TestAbsentIsKnownOnlyWhereItCanBe(t *testing.T) {
	for column, want := range map[string]string{"jitter_ms": "0", "ip": "4", "client": "s_client", Wire: "none", "mtu": "", "stack": "", "group": "", "unheard_of": ""} {
		if got := Absent(column); got != want {
			t.Errorf("an archive without %s has %q, want %q", column, got, want)
		}
	}
}
