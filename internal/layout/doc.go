// Package layout holds the tests of the module's shape: imports run one way,
// packages stay small, nothing needs cgo, and the Go API that the manual shows
// stays as testdata/api.txt promises. A release records its additions with
//
//	go test ./internal/layout -update
package layout
