package libssl

import (
	"crypto/tls"
	"errors"
	"io"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"github.com/pqlab/pqlab/internal/persistent"
	"github.com/pqlab/pqlab/internal/worker"
)

func init() { worker.RegisterWith(job, Client.serve) }

// library is a configured SSL_CTX.
type library struct {
	api
	context    uintptr
	serverName string
	// keyLogs holds each open connection's io.Writer, by its SSL pointer.
	keyLogs sync.Map
}

func (c Client) serve() error {
	runtime.LockOSThread() // OpenSSL keeps errors by thread
	l := &library{serverName: c.ServerName}
	if err := l.loadWithProviders(c); err != nil {
		return err
	}
	if l.context = l.call("SSL_CTX_new", l.call("TLS_client_method")); l.context == 0 {
		return l.lastError()
	}
	l.call("SSL_CTX_set_keylog_callback", l.context, purego.NewCallback(func(ssl, line uintptr) {
		if keyLog, ok := l.keyLogs.Load(ssl); ok {
			_, _ = io.WriteString(keyLog.(io.Writer), goString(line)+"\n")
		}
	}))
	err := errors.Join(
		l.must("SSL_CTX_ctrl", l.context, ctrlSetMinVersion, tls.VersionTLS13, 0),
		l.must("SSL_CTX_ctrl", l.context, ctrlSetMaxVersion, tls.VersionTLS13, 0),
		l.must("SSL_CTX_ctrl", l.context, ctrlSetGroupsList, 0, uintptr(cString(c.Group))),
		l.trust(c.Root))
	if err != nil {
		return err
	}
	return persistent.Serve(l, c.Addr)
}

func (l *library) loadWithProviders(c Client) (err error) {
	if c.Provider == "" {
		l.api, err = load(c.Libcrypto, c.Libssl)
		return err
	}
	if l.api, err = load(c.Libcrypto, c.Libssl, "OSSL_PROVIDER_load"); err != nil {
		return err
	}
	for _, provider := range []string{c.Provider, "default"} {
		if l.call("OSSL_PROVIDER_load", 0, uintptr(cString(provider))) == 0 {
			return l.lastError()
		}
	}
	return nil
}

func (l *library) trust(root string) error {
	if root == "" {
		return l.must("SSL_CTX_set_default_verify_paths", l.context)
	}
	l.call("SSL_CTX_set_verify", l.context, verifyPeer, 0)
	checks := l.call("SSL_CTX_get0_param", l.context)
	return errors.Join(
		l.must("SSL_CTX_load_verify_locations", l.context, uintptr(cString(root)), 0),
		l.must("X509_VERIFY_PARAM_set1_host", checks, uintptr(cString(l.serverName)), 0),
		l.must("X509_VERIFY_PARAM_set_flags", checks, flagNoCheckTime))
}

// conn is one SSL object on its socket.
type conn struct {
	*library
	ssl    uintptr
	socket *persistent.Socket
	failed bool
}

func (l *library) Handshake(socket *persistent.Socket, keyLog io.Writer) (persistent.Conn, error) {
	c := &conn{library: l, ssl: l.call("SSL_new", l.context), socket: socket, failed: true}
	if c.ssl == 0 {
		return c, l.lastError()
	}
	l.keyLogs.Store(c.ssl, keyLog)
	err := errors.Join(
		l.must("SSL_set_fd", c.ssl, uintptr(socket.FD)),
		l.must("SSL_ctrl", c.ssl, ctrlSetHostName, 0, uintptr(cString(l.serverName))))
	if err == nil {
		_, err = c.retry("SSL_connect", nil)
	}
	return c, err
}

// retry repeats a call until the socket lets it finish.
func (c *conn) retry(function string, buffer []byte) (count int, err error) {
	for err == nil {
		result := int32(c.call(function, c.ssl, uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer))))
		if c.failed = false; result > 0 {
			return int(result), nil
		}
		switch int32(c.call("SSL_get_error", c.ssl, uintptr(result))) {
		case errorWantRead:
			err = c.socket.Await(unix.POLLIN)
		case errorWantWrite:
			err = c.socket.Await(unix.POLLOUT)
		case errorZeroReturn:
			return 0, io.EOF
		default:
			err = c.lastError()
		}
	}
	c.failed = true
	return 0, err
}

func (c *conn) Read(buffer []byte) (int, error) { return c.retry("SSL_read", buffer) }
func (c *conn) Write(data []byte) (int, error)  { return c.retry("SSL_write", data) }

func (c *conn) Close() error {
	if !c.failed {
		c.call("SSL_shutdown", c.ssl)
	}
	c.keyLogs.Delete(c.ssl)
	c.call("SSL_free", c.ssl)
	c.call("ERR_clear_error")
	return nil
}
