package stack

import (
	"context"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
)

// Temporary, until every caller has switched.
type (
	Endpoint         = endpoint.Config
	Command          = endpoint.Command
	Credentials      = pki.Credentials
	MissingError     = endpoint.MissingError
	UnsupportedError = endpoint.UnsupportedError
)

const NoRequest, Fresh, Resumed, ZeroRTT, KeptAlive = endpoint.NoRequest, endpoint.Fresh, endpoint.Resumed, endpoint.ZeroRTT, endpoint.KeptAlive

var CanonicalGroup, CanonicalCert = algorithm.CanonicalGroup, algorithm.CanonicalCert

func (s *Stack) ImportCredentials(ctx context.Context, dir, chain, key, root string) (Credentials, error) {
	return pki.Import(ctx, s.Issuer(), dir, chain, key, root)
}

func (s *Stack) Reissue(ctx context.Context, dir string, old Credentials, algorithms []string, sct string) (Credentials, *pki.Reissued, error) {
	return old.Reissue(ctx, s.Issuer(), dir, algorithms, sct)
}
