package sweep

import (
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/lab/stack"
	"github.com/pqlab/pqlab/sweep/internal/rig"
)

// Trace is one request, with what an archive does not keep of it.
type Trace struct {
	// Preflight marks a trial request, made over a perfect link and not archived.
	Preflight bool
	Record    archive.Request
	// Connection is nil where the client sent no SYN.
	Connection                 *capture.Connection
	Server, Client             stack.Command
	ServerErrors, ClientErrors []byte
}

func traceOf(bench *rig.Rig, result *rig.Result) Trace {
	return Trace{
		Record: result.Record, Connection: result.Connection, Server: bench.ServerCommand, Client: bench.ClientCommand,
		ServerErrors: result.ServerErrors, ClientErrors: result.ClientErrors,
	}
}
