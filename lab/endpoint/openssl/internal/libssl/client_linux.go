package libssl

import (
	"errors"
	"io"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
)

func init() { worker.RegisterWith(clientJob, Client.serve) }

// library is a configured SSL_CTX.
type library struct {
	api
	settings Client
	context  uintptr
	// keyLogs holds each open connection's io.Writer, by its SSL pointer, for the callback logKey.
	keyLogs sync.Map
	logKey  uintptr
}

func (c Client) serve() (err error) {
	runtime.LockOSThread() // OpenSSL keeps errors by thread
	l := &library{settings: c}
	if l.api, err = c.load(); err != nil {
		return err
	}
	l.logKey = purego.NewCallback(func(ssl, line uintptr) {
		if keyLog, ok := l.keyLogs.Load(ssl); ok {
			_, _ = io.WriteString(keyLog.(io.Writer), goString(line)+"\n")
		}
	})
	switch l.context, err = l.newContext(); {
	case err != nil:
		return err
	case c.Once:
		return persistent.Once(newQUICLibrary(l), c.Addr, c.Bind, c.KeyLog)
	case c.QUIC:
		return persistent.Serve(newQUICLibrary(l), c.Addr)
	}
	return persistent.Serve(l, c.Addr)
}

// newContext loads the trusted certificates only for the first.
func (l *library) newContext() (uintptr, error) {
	c, method := l.settings, "TLS_client_method"
	if c.QUIC {
		method = "OSSL_QUIC_client_method"
	}
	context, err := c.context(l.api, method)
	if err != nil {
		return 0, err
	}
	l.call("SSL_CTX_set_keylog_callback", context, l.logKey)
	if l.context == 0 {
		err = l.trust(context, c.Root)
	} else {
		l.call("SSL_CTX_set1_cert_store", context, l.call("SSL_CTX_get_cert_store", l.context))
	}
	if err == nil && c.Root != "" {
		err = errors.Join(l.demand(context, verifyPeer),
			l.must("X509_VERIFY_PARAM_set1_host", l.call("SSL_CTX_get0_param", context), uintptr(cString(c.ServerName)), 0))
	}
	if err != nil {
		return 0, err
	}
	return context, nil
}

// attach gives a new connection its socket and the server's name.
func (l *library) attach(ssl uintptr, socket *persistent.Socket) error {
	return errors.Join(
		l.must("SSL_set_fd", ssl, uintptr(socket.FD)),
		l.must("SSL_ctrl", ssl, ctrlSetHostName, 0, uintptr(cString(l.settings.ServerName))))
}
