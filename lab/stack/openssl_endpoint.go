package stack

import "fmt"

// verifyDepth is more than any chain that is worth measuring.
const verifyDepth = "20"

func (o *openssl) server(e Endpoint, g group) (Command, error) {
	mode := "-www"
	if e.Response > 0 {
		mode = "-HTTP"
	}
	args := []string{"-accept", e.Addr.String(), mode, "-tls1_3", "-groups", o.groupSpelling(g)}
	args = append(args, presentArgs(e.Credentials)...)
	args = append(append(args, "-no-CAfile"), o.noCAFolders()...)
	if e.isMutual() {
		args = append(args, "-Verify", verifyDepth, "-verify_return_error", "-verify_quiet", "-no_check_time", "-verifyCAfile", e.Mutual.Root)
	}
	if e.Compression {
		args = append(args, "-cert_comp")
	}
	server := o.command("s_server", args...)
	if e.Response <= 0 {
		return server, nil
	}
	// -HTTP sends a file of the working directory as it is, header included.
	header := fmt.Sprintf("HTTP/1.0 200 ok\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n", payloadType, e.Response)
	if err := writePayload(e.Dir, header, e.Response); err != nil {
		return Command{}, err
	}
	return server.in(e.Dir)
}

func (o *openssl) client(e Endpoint, g group, root string) Command {
	args := []string{"-connect", e.Addr.String(), "-servername", e.Credentials.ServerName(), "-quiet", "-verify_quiet", "-tls1_3"}
	if groups := o.clientGroups(e, g); groups != "" {
		args = append(args, "-groups", groups)
	}
	if root != "" {
		// The certificates are seconds old, so a step of the clock could fail a run.
		args = append(args, "-verify_return_error", "-verify_hostname", e.Credentials.ServerName(), "-no_check_time")
		if e.isMutual() {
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
	if e.isMutual() {
		args = append(args, presentArgs(e.Mutual)...)
	}
	if o.compresses && !e.Compression {
		// A server compresses only when told to, but a client whenever it may.
		args = append(args, "-no_tx_cert_comp", "-no_rx_cert_comp")
	}
	if e.Bind.IsValid() {
		args = append(args, "-bind", e.Bind.String())
	}
	if e.Response == NoRequest {
		args = append(args, "-no_ign_eof")
	} else if o.atLeast(3) {
		// Many servers send no close_notify. HTTP's own framing shows a response that is cut short.
		args = append(args, "-ignore_unexpected_eof")
	}
	return o.command("s_client", args...)
}

// clientGroups is the client's list of groups. Only the first gets a key share,
// so a cheap one that the server lacks forces a HelloRetryRequest. An empty list
// leaves the library its own.
func (o *openssl) clientGroups(e Endpoint, g group) string {
	switch {
	case g.name == "":
		return ""
	case !e.HRR:
		return o.groupSpelling(g)
	case g.name == "X25519":
		return "P-256:X25519"
	}
	return "X25519:" + o.groupSpelling(g)
}

// presentArgs are the options with which either end presents a chain.
func presentArgs(c Credentials) []string {
	args := []string{"-cert", c.Cert, "-key", c.Key}
	if c.Intermediates != "" {
		args = append(args, "-cert_chain", c.Intermediates)
	}
	return args
}

func (o *openssl) noCAFolders() []string {
	if o.atLeast(3) {
		return []string{"-no-CApath", "-no-CAstore"}
	}
	return []string{"-no-CApath"}
}
