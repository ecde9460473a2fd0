package layout

import (
	"os"
	"testing"

	"golang.org/x/tools/go/packages"
)

// Checking types from source takes seconds, where a cold build for a system takes minutes.
func TestTypesCheckOnOtherSystems(t *testing.T) {
	for _, target := range [][2]string{{"darwin", "arm64"}, {"windows", "amd64"}, {"linux", "arm64"}} {
		t.Run(target[0]+"/"+target[1], func(t *testing.T) {
			t.Parallel()
			loaded, err := packages.Load(&packages.Config{
				Mode: packages.LoadAllSyntax, Dir: "../..",
				Env: append(os.Environ(), "CGO_ENABLED=0", "GOOS="+target[0], "GOARCH="+target[1]),
			}, "./...")
			if err != nil || len(loaded) == 0 {
				t.Fatalf("%d packages, and %v", len(loaded), err)
			}
			for p := range packages.Postorder(loaded) {
				for _, fault := range p.Errors {
					t.Error(fault)
				}
			}
		})
	}
}
