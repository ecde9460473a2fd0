package cliff

import (
	"context"
	"slices"

	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/pki"
	"github.com/pqlab/pqlab/sweep/preflight"
	"github.com/pqlab/pqlab/sweep/rig"
)

const (
	// leastPadding is about the smallest certificate that pki.Padding makes.
	leastPadding = 256
	// entryOverhead is the length and the empty extensions that TLS 1.3 puts around a certificate.
	entryOverhead = 5
)

func withChain(setup rig.Setup, chain pki.Chain) (_ rig.Setup, err error) {
	setup.Endpoint.Credentials, err = setup.Endpoint.Credentials.WithChain(setup.Scratch, chain)
	return setup, err
}

// padded adds a certificate that no client needs, and that lengthens the
// Certificate message by so many bytes.
func padded(setup rig.Setup, bytes int) (rig.Setup, error) {
	chain, err := setup.Endpoint.Credentials.Chain()
	if err != nil {
		return setup, err
	}
	padding, err := pki.Padding(bytes - entryOverhead)
	if err != nil {
		return setup, err
	}
	chain.Sent = append(chain.Sent, padding)
	return withChain(setup, chain)
}

// leafPadder pads the leaf itself, which takes new keys of the same algorithms. It is
// for servers that refuse or drop a certificate that signs nothing, as Java's key store does.
func leafPadder(ctx context.Context, setup rig.Setup) (func(bytes int) (rig.Setup, error), error) {
	credentials, made, err := setup.Endpoint.Credentials.Reissue(ctx, setup.Stack.Issuer(), setup.Scratch, nil, "")
	setup.Endpoint.Credentials = credentials
	return func(bytes int) (rig.Setup, error) {
		chain, err := made.PadLeaf(ctx, bytes)
		if err != nil {
			return setup, err
		}
		return withChain(setup, chain)
	}, err
}

// shortened sends only the first few intermediates. The client is given the
// others, so that it still verifies the chain.
func shortened(setup rig.Setup, keep int) (rig.Setup, error) {
	chain, err := setup.Endpoint.Credentials.Chain()
	if err != nil {
		return setup, err
	}
	if len(chain.Trusted) > 0 {
		chain.Trusted = slices.Concat(chain.Trusted, chain.Sent[1+keep:])
	}
	chain.Sent = chain.Sent[:1+keep]
	return withChain(setup, chain)
}

// reissued serves the same certificates with other keys, as pki.Change lists them, and
// SCTs as a log with the last of those would sign them. It fails only with an obstacle or ctx's error.
func reissued(ctx context.Context, setup rig.Setup, algorithms ...string) (_ rig.Setup, err error) {
	setup.Endpoint.Credentials, _, err = setup.Endpoint.Credentials.Reissue(ctx, setup.Stack.Issuer(), setup.Scratch, algorithms, algorithms[len(algorithms)-1])
	if _, explained := preflight.AsObstacle(err); err != nil && !explained && ctx.Err() == nil {
		err = endpoint.Unsupported("the chain cannot be re-issued: "+err.Error(), "issue such a chain yourself, and give its files")
	}
	return setup, err
}
