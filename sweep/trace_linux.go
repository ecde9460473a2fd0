package sweep

import (
	"github.com/pqlab/pqlab/archive"
	"github.com/pqlab/pqlab/capture"
	"github.com/pqlab/pqlab/sweep/rig"
)

// Command is a program that was started. Env is its whole environment.
type Command struct {
	Argv, Env []string
}

// Trace is one request, with what an archive does not keep of it.
type Trace struct {
	// Preflight marks a trial request, made over a perfect link and not archived.
	Preflight bool
	Record    archive.Request
	// Connection is nil where the client sent no SYN.
	Connection                 *capture.Connection
	Server, Client             Command
	ServerErrors, ClientErrors []byte
}

func traceOf(bench *rig.Rig, result *rig.Result) Trace {
	return Trace{
		Record: result.Record, Connection: result.Connection, Server: Command(bench.ServerCommand), Client: Command(bench.ClientCommand),
		ServerErrors: result.ServerErrors, ClientErrors: result.ClientErrors,
	}
}
