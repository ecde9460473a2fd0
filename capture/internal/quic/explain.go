package quic

import (
	"github.com/pqlab/pqlab/capture/fact"
	"github.com/pqlab/pqlab/capture/internal/quic/quiclog"
)

type exchange struct{}

func (*exchange) add(bool, int64, int64, []byte, bool) {}
func (*exchange) answered() bool                       { return false }

// explain draws no conclusions yet, so a connection's times are unknown.
func explain(*fact.Connection, *quiclog.Log, *quiclog.Log, *exchange, bool) int { return 0 }
