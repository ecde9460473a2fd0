package sweep

import "github.com/pqlab/pqlab/sweep/preflight"

// Trace goes once cmd/pqlab names preflight.Trace.
type Trace = preflight.Trace
