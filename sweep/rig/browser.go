//go:build linux

package rig

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/pqlab/pqlab/lab"
	"github.com/pqlab/pqlab/sweep/rig/browser"
)

// askAsBrowser returns the group that a user's server chooses from a browser's
// offer, or "none". It starts the server in a lab of its own for that, so that a
// handshake that is left unfinished cannot hold up, warm or end the one that is measured.
func (r *Rig) askAsBrowser(ctx context.Context) (group string, err error) {
	defer func() { err = errors.Join(err, r.dismantle()) }()
	if r.lab, err = lab.New(r.setup.PerfectLink()); err != nil {
		return "", err
	}
	if err := r.buildServer(ctx); err != nil {
		return "", err
	}
	network, ask := "tcp", browser.AskOverTCP
	if r.endpoint.QUIC {
		network, ask = "udp", browser.AskOverQUIC
	}
	limited, cancel := context.WithTimeout(ctx, max(startLimit, r.setup.Timeout))
	defer cancel()
	var conn net.Conn
	err = r.lab.Client.Do(func() error {
		conn, _ = new(net.Dialer).DialContext(limited, network, r.endpoint.Addr.String()) // a refusal is an answer
		return nil
	})
	if conn != nil {
		context.AfterFunc(limited, func() { _ = conn.Close() })
		group, err = ask(conn, r.endpoint.Credentials.ServerName())
	}
	return cmp.Or(group, "none"), cmp.Or(err, ctx.Err())
}
