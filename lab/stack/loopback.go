package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab/stack/internal/child"
)

// tryRequest makes one verified request to the stack's own server.
func (s *Stack) tryRequest(ctx context.Context, g group, c Credentials, dir string) (err error) {
	for range 3 {
		e := Endpoint{Group: g.name, Credentials: c, Verify: true, Dir: dir}
		if e.Addr, err = freeLoopbackPort(ctx); err != nil {
			return err
		}
		// Another program may take the port before the server does.
		if err = s.serveOnce(ctx, e, g); err == nil || !strings.Contains(err.Error(), "already in use") {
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

func (s *Stack) serveOnce(ctx context.Context, e Endpoint, g group) error {
	server, err := s.server(e, g)
	if err != nil {
		return err
	}
	client, err := s.client(e, g, e.Credentials.Root)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	ended := make(chan error)
	go func() {
		_, err := server.output(ctx)
		cancel()
		ended <- err
	}()
	err = fetch(ctx, client, e.Addr, s.HTTPRequest(e))
	cancel()
	if serverErr := <-ended; err != nil && serverErr != nil && !errors.Is(serverErr, context.Canceled) {
		return fmt.Errorf("the server failed: %w", serverErr)
	}
	return err
}

// fetch waits for the server to listen, and then runs the client.
func fetch(ctx context.Context, client Command, addr netip.AddrPort, request string) error {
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
	var response, said bytes.Buffer
	cmd := client.process(ctx)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(request), &response, &said
	if err := child.Run(cmd); err != nil {
		return fmt.Errorf("the client failed: %w", withOutput(err, said.String()))
	}
	if status, _, _ := strings.Cut(response.String(), "\r\n"); !strings.Contains(status, " 200 ") {
		return fmt.Errorf("the server answered %.60q", status)
	}
	return nil
}
