package openssl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/openssl/internal/libssl"
	"github.com/pqlab/pqlab/lab/pki"
)

// VerifyDepth is more than any chain that is worth measuring.
const VerifyDepth = "20"

// ServerCommand is s_server, which has no QUIC. For that, pqlab loads libssl.
func (o *Driver) ServerCommand(e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	if e.QUIC && e.HRR && !o.atLeast(3, 5, 3) { // openssl/openssl#28189
		return endpoint.Command{}, endpoint.Unsupported("the QUIC server of stack "+o.Name+" fails every handshake after a HelloRetryRequest",
			"use openssl-3.5.3 or later, or the go stack")
	}
	if e.QUIC {
		settings, err := o.settings(context.Background(), e, e.Credentials)
		settings.Groups, settings.Root = o.ServerGroups(g), e.Mutual.Root
		settings.Fallback = libssl.Chain{Cert: e.Fallback.Cert, Key: e.Fallback.Key, Intermediates: e.Fallback.Intermediates}
		return o.worker(libssl.Server{Settings: settings, Size: e.BodySize(), Retry: e.Retry}.Argv, err)
	}
	mode := "-www"
	if e.Response > 0 {
		mode = "-HTTP"
	}
	args := []string{"-accept", e.Addr.String(), mode, "-tls1_3", "-groups", o.ServerGroups(g)}
	if e.TLS12 {
		args = slices.Replace(args, 3, 4, "-min_protocol", "TLSv1.2")
	}
	args = append(args, presentArgs("-", e.Credentials)...)
	if e.Fallback.Cert != "" {
		args = append(args, presentArgs("-d", e.Fallback)...)
	}
	args = append(append(args, "-no-CAfile"), o.noCAFolders()...)
	if e.IsMutual() {
		args = append(args, "-Verify", VerifyDepth, "-verify_return_error", "-verify_quiet", "-no_check_time", "-verifyCAfile", e.Mutual.Root)
	}
	if e.Compression {
		args = append(args, "-cert_comp")
	}
	server := o.Command("s_server", args...)
	if e.Response <= 0 {
		return server, nil
	}
	// -HTTP sends a file of the working directory as it is, header included.
	header := fmt.Sprintf("HTTP/1.0 200 ok\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", endpoint.PayloadType, e.Response)
	return server.Serving(e.Dir, header, e.Response)
}

// ClientCommand is s_client, which has no HTTP/3. For that, pqlab loads libssl.
func (o *Driver) ClientCommand(e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	if e.QUIC {
		client, err := o.client(context.Background(), e, g)
		client.Once, client.KeyLog, client.Bind = true, e.KeyLog, e.Bind
		return o.worker(client.Argv, err)
	}
	args := []string{"-connect", e.Addr.String(), "-servername", e.Credentials.ServerName(), "-quiet", "-verify_quiet", "-tls1_3"}
	if e.TLS12 {
		args[len(args)-1] = "-tls1_2"
	}
	if groups := o.clientGroups(e, g); groups != "" {
		args = append(args, "-groups", groups)
	}
	if root := e.Root(); root != "" {
		// The certificates are seconds old, so a step of the clock could fail a run.
		args = append(args, "-verify_return_error", "-verify_hostname", e.Credentials.ServerName(), "-no_check_time")
		if e.IsMutual() {
			// OpenSSL would complete the client's own chain from -CAfile, and send a root.
			args = append(args, "-verifyCAfile", root, "-no-CAfile")
		} else {
			args = append(args, "-CAfile", root)
		}
		args = append(args, o.noCAFolders()...)
	}
	if e.KeyLog != "" {
		args = append(args, "-keylogfile", e.KeyLog)
	}
	if e.IsMutual() {
		args = append(args, presentArgs("-", e.Mutual)...)
	}
	if o.compresses && !e.Compression {
		// A server compresses only when told to, but a client whenever it may.
		args = append(args, "-no_tx_cert_comp", "-no_rx_cert_comp")
	}
	if e.Bind.IsValid() {
		args = append(args, "-bind", e.Bind.String())
	}
	if e.Response == endpoint.NoRequest {
		args = append(args, "-no_ign_eof")
	} else if o.atLeast(3) {
		// Many servers send no close_notify. HTTP's own framing shows a response that is cut short.
		args = append(args, "-ignore_unexpected_eof")
	}
	return o.Command("s_client", args...), nil
}

// ServerGroups spells a server's list. From 3.5, slashes make it take the first that
// the client supports, even at the price of a HelloRetryRequest.
func (o *Driver) ServerGroups(groups []algorithm.Group) string {
	if o.hasNativePQ() {
		return strings.Join(o.spell(groups), "/")
	}
	return strings.Join(o.spell(groups), ":")
}

func (o *Driver) spell(groups []algorithm.Group) (names []string) {
	for _, g := range groups {
		names = append(names, o.GroupSpelling(g))
	}
	return names
}

// clientGroups spells a client's list. The first gets a key share, so a cheap one that
// the server lacks forces a HelloRetryRequest. An empty list leaves the library its own.
func (o *Driver) clientGroups(e endpoint.Config, groups []algorithm.Group) string {
	names := o.spell(groups)
	switch classical := slices.IndexFunc(groups, func(g algorithm.Group) bool { return !g.PostQuantum }); {
	case groups == nil:
	case e.HRR && names[0] == "X25519":
		names = slices.Insert(names, 0, "P-256")
	case e.HRR:
		names = slices.Insert(names, 0, "X25519")
	case classical > 0 && o.hasNativePQ():
		// Browsers send a classical share beside the post-quantum one. A star asks for a share.
		names[0], names[classical] = "*"+names[0], "*"+names[classical]
	}
	return strings.Join(names, ":")
}

// presentArgs are the options, each after a prefix, with which either end presents a chain.
func presentArgs(prefix string, c pki.Credentials) []string {
	args := []string{prefix + "cert", c.Cert, prefix + "key", c.Key}
	if c.Intermediates != "" {
		args = append(args, prefix+"cert_chain", c.Intermediates)
	}
	return args
}

func (o *Driver) noCAFolders() []string {
	if o.atLeast(3) {
		return []string{"-no-CApath", "-no-CAstore"}
	}
	return []string{"-no-CApath"}
}

// PersistentClientCommand loads the libssl that s_client does.
func (o *Driver) PersistentClientCommand(ctx context.Context, e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	client, err := o.client(ctx, e, g)
	return o.worker(client.Argv, err)
}

func (o *Driver) client(ctx context.Context, e endpoint.Config, g []algorithm.Group) (libssl.Client, error) {
	settings, err := o.settings(ctx, e, e.Mutual)
	settings.Groups, settings.Root, settings.TLS12 = o.clientGroups(e, g), e.Root(), e.TLS12
	return libssl.Client{Settings: settings, ServerName: e.Credentials.ServerName()}, err
}

// settings are those of an end with its own chain.
func (o *Driver) settings(ctx context.Context, e endpoint.Config, own pki.Credentials) (libssl.Settings, error) {
	files, _, err := o.Files(ctx)
	if err == nil && (files["libssl"] == "" || files["libcrypto"] == "") {
		err = endpoint.Unsupported("stack "+o.Name+" is linked statically, so QUIC and the persistent client have no libssl to load",
			"use client: s_client over TCP, or a build with shared libraries")
	}
	return libssl.Settings{
		Libssl: files["libssl"], Libcrypto: files["libcrypto"], Provider: files["provider"], Addr: e.Addr, QUIC: e.QUIC,
		Own: libssl.Chain{Cert: own.Cert, Key: own.Key, Intermediates: own.Intermediates}, Compression: e.Compression,
	}, err
}

// worker runs pqlab with this OpenSSL's libraries, unless there is a refusal.
func (o *Driver) worker(commandLine func() ([]string, error), refusal error) (endpoint.Command, error) {
	argv, err := commandLine()
	// glibc would give each of a hundred threads a heap of its own, and never shrink one.
	return endpoint.Command{Argv: argv, Env: append(o.Environment(), "MALLOC_ARENA_MAX=2")}, cmp.Or(refusal, err)
}
