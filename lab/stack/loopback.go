package stack

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/internal/child"
	"github.com/pqlab/pqlab/lab/pki"
)

// tryRequest makes one verified request to the stack's own server.
func (v survey) tryRequest(ctx context.Context, g algorithm.Group, c pki.Credentials) (err error) {
	if err := v.account.Lend(c.Presented()...); err != nil {
		return err
	}
	for range 3 {
		e := endpoint.Config{Group: g.Name, Credentials: c, Verify: true, OtherUser: !v.account.IsRoot()}
		if e.Dir, err = os.MkdirTemp(v.dir, "server-"); err != nil {
			return err
		}
		if e.Addr, err = freeLoopbackPort(ctx); err != nil {
			return err
		}
		// Another program may take the port before the server does.
		if err = v.serveOnce(ctx, e, g); err == nil || !strings.Contains(err.Error(), "already in use") {
			break
		}
	}
	return err
}

func freeLoopbackPort(ctx context.Context) (netip.AddrPort, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	addr, err := netip.ParseAddrPort(listener.Addr().String())
	return addr, errors.Join(err, listener.Close())
}

func (v survey) run(cmd *exec.Cmd) error { return v.account.Launch(cmd, child.Run) }

func (v survey) serveOnce(ctx context.Context, e endpoint.Config, g algorithm.Group) error {
	server, err := v.ServerCommand(e, []algorithm.Group{g})
	if err != nil {
		return err
	}
	client, err := v.ClientCommand(e, []algorithm.Group{g})
	if err = errors.Join(err, v.account.LendFolder(e.Dir)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, endpoint.QueryTimeout)
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := child.Output(ctx, server.Process(ctx), v.run)
		cancel()
		ended <- err
	}()
	err = v.fetch(ctx, client, e.Addr, v.HTTPRequest(e))
	cancel()
	if serverErr := <-ended; err != nil && serverErr != nil && !errors.Is(serverErr, context.Canceled) {
		return fmt.Errorf("the server failed: %w", serverErr)
	}
	return err
}

// fetch waits for the server to listen, and then runs the client.
func (v survey) fetch(ctx context.Context, client endpoint.Command, addr netip.AddrPort, request string) error {
	for {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr.String())
		if err == nil {
			_ = conn.Close()
			break
		}
		if ctx.Err() != nil {
			return errors.New("the server did not listen")
		}
		time.Sleep(5 * time.Millisecond)
	}
	cmd := client.Process(ctx)
	cmd.Stdin = strings.NewReader(request)
	response, err := child.Output(ctx, cmd, v.run)
	if err != nil {
		return fmt.Errorf("the client failed: %w", err)
	}
	if status, _, _ := strings.Cut(response, "\r\n"); !strings.Contains(status, " 200 ") {
		return fmt.Errorf("the server answered %.60q", status)
	}
	return nil
}
