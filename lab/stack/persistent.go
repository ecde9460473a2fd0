package stack

import (
	"context"

	"github.com/pqlab/pqlab/lab/stack/internal/libssl"
)

// PersistentClient returns the command of a worker that stays alive, and makes
// each request on a socket that pqlab hands it, with the same bytes on the wire
// as Client. It does not use the endpoint's KeyLog, Dir or Bind, so endpoints
// that differ only there get the same command.
func (s *Stack) PersistentClient(ctx context.Context, e Endpoint) (Command, error) {
	g, root, err := s.checkClient(e)
	if err != nil {
		return Command{}, err
	}
	if s.openssl == nil {
		return goPersistentClient(e, g, root)
	}
	files, err := s.files(ctx)
	if err != nil {
		return Command{}, err
	}
	if files["libssl"] == "" || files["libcrypto"] == "" {
		return Command{}, &UnsupportedError{
			Reason: "stack " + s.Name + " is linked statically, so the persistent client has no libssl to load",
			Remedy: "use client: s_client, or a build with shared libraries",
		}
	}
	argv, err := libssl.Client{
		Libssl: files["libssl"], Libcrypto: files["libcrypto"], Provider: files["provider"],
		Addr: e.Addr, Groups: s.openssl.clientGroups(e, g), ServerName: e.Credentials.ServerName(), Root: root,
		Cert: e.Mutual.Cert, Key: e.Mutual.Key, Intermediates: e.Mutual.Intermediates, Compression: e.Compression,
	}.Argv()
	// glibc would give each of a hundred threads a heap of its own, and never shrink one.
	return Command{Argv: argv, Env: append(s.openssl.command("").Env, "MALLOC_ARENA_MAX=2")}, err
}
