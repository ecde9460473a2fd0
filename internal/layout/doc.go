// Package layout holds the tests of the module's shape: imports run one way,
// nothing needs cgo, and the exported API stays as testdata/api.txt promises.
// After adding to that API, record it with
//
//	go test ./internal/layout -update
package layout
