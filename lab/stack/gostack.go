package stack

import "github.com/pqlab/pqlab/lab/stack/internal/gotls"

func goServer(e Endpoint, g group) (Command, error) {
	if err := checkGo(e, false, true); err != nil {
		return Command{}, err
	}
	server := gotls.Server{Addr: e.Addr, Group: g.id, Chain: goChain(e.Credentials), Size: max(e.Response, 0), KeepAlive: e.Session == KeptAlive}
	if e.isMutual() {
		server.ClientRoot = e.Mutual.Root
	}
	return goCommand(server.Argv())
}

func goClient(e Endpoint, g group, root string) (Command, error) {
	client, err := goClientSettings(e, g, root)
	if err != nil {
		return Command{}, err
	}
	client.KeyLog, client.Bind, client.NoRequest = e.KeyLog, e.Bind, e.Response == NoRequest
	return goCommand(client.Argv())
}

func goPersistentClient(e Endpoint, g group, root string) (Command, error) {
	client, err := goClientSettings(e, g, root)
	if err != nil {
		return Command{}, err
	}
	client.Tickets = e.Session == Resumed
	return goCommand(client.PersistentArgv())
}

func goClientSettings(e Endpoint, g group, root string) (gotls.Client, error) {
	client := gotls.Client{Addr: e.Addr, Group: g.id, ServerName: e.Credentials.ServerName(), Root: root, Chain: goChain(e.Mutual)}
	if e.HRR && g.id != 0 {
		if client.Decoy = gotls.Decoy(g.id); client.Decoy == 0 {
			return client, &UnsupportedError{
				Reason: "the go stack's client always sends a key share for " + e.Group + " when it offers that group, so it gets no HelloRetryRequest",
				Remedy: "use another group, or an OpenSSL client_stack",
			}
		}
	}
	if e.Foreign {
		e.Credentials = Credentials{}
	}
	return client, checkGo(e, root != "", false)
}

// checkGo names what crypto/tls cannot do, given whose chain this end verifies.
func checkGo(e Endpoint, verifiesServer, verifiesClient bool) error {
	serverKey, serverSignature := goChain(e.Credentials).Foreign()
	clientKey, clientSignature := goChain(e.Mutual).Foreign()
	switch {
	case e.Session == ZeroRTT:
		return &UnsupportedError{Reason: "the go stack has no 0-RTT", Remedy: "use nginx, with an OpenSSL client"}
	case e.Compression:
		return &UnsupportedError{Reason: "the go stack has no certificate compression", Remedy: "use OpenSSL 3.2 or later, built with zlib, brotli or zstd"}
	case serverKey || clientKey || serverSignature && verifiesServer || clientSignature && verifiesClient:
		return &UnsupportedError{Reason: "the go stack lacks an algorithm of these certificates", Remedy: "use RSA, ECDSA or Ed25519, or OpenSSL at both ends"}
	}
	return nil
}

func goChain(c Credentials) gotls.Chain {
	return gotls.Chain{Cert: c.Cert, Key: c.Key, Intermediates: c.Intermediates}
}
