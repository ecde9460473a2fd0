package stack

import (
	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
)

// These are temporary, until sweep/grid has switched.
const NoRequest, Fresh, Resumed, ZeroRTT, KeptAlive = endpoint.NoRequest, endpoint.Fresh, endpoint.Resumed, endpoint.ZeroRTT, endpoint.KeptAlive

// These are temporary too.
var CanonicalGroup, CanonicalCert = algorithm.CanonicalGroup, algorithm.CanonicalCert
