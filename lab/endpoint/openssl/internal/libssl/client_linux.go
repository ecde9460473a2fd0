package libssl

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"

	"github.com/pqlab/pqlab/internal/worker"
	"github.com/pqlab/pqlab/lab/endpoint/persistent"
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
	l.call("SSL_CTX_set_options", l.context, ignoreUnexpectedEOF)
	err := errors.Join(
		l.must("SSL_CTX_ctrl", l.context, ctrlSetMinVersion, tls.VersionTLS13, 0),
		l.must("SSL_CTX_ctrl", l.context, ctrlSetMaxVersion, tls.VersionTLS13, 0),
		l.offer(c.Groups), l.trust(c.Root), l.identify(c), l.allowCompression(c.Compression))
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

func (l *library) offer(groups string) error {
	if groups == "" {
		return nil
	}
	return l.must("SSL_CTX_ctrl", l.context, ctrlSetGroupsList, 0, uintptr(cString(groups)))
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

// identify loads the client's own chain, as s_client's -cert, -key and -cert_chain do.
func (l *library) identify(c Client) error {
	if c.Cert == "" {
		return nil
	}
	// libssl would complete the chain from the certificates that it trusts, and send a root.
	l.call("SSL_CTX_ctrl", l.context, ctrlMode, modeNoAutoChain, 0)
	if err := l.must("SSL_CTX_use_certificate_file", l.context, uintptr(cString(c.Cert)), filePEM); err != nil {
		return err
	}
	if err := l.must("SSL_CTX_use_PrivateKey_file", l.context, uintptr(cString(c.Key)), filePEM); err != nil || c.Intermediates == "" {
		return err
	}
	file := l.call("BIO_new_file", uintptr(cString(c.Intermediates)), uintptr(cString("r")))
	if file == 0 {
		return fmt.Errorf("open %s: %w", c.Intermediates, l.lastError())
	}
	defer l.call("BIO_free", file)
	for {
		certificate := l.call("PEM_read_bio_X509", file, 0, 0, 0)
		if certificate == 0 {
			l.call("ERR_clear_error") // the end of the file counts as one
			return nil
		}
		if err := l.must("SSL_CTX_ctrl", l.context, ctrlAddChainCert, 0, certificate); err != nil {
			return err
		}
	}
}

// allowCompression only ever turns it off: a libssl that has it uses it unasked.
func (l *library) allowCompression(allow bool) error {
	switch known := l.api[compressionMarker] != 0; {
	case allow && !known:
		return errors.New("this libssl has no certificate compression")
	case !allow && known:
		options := noCertCompression
		l.call("SSL_CTX_set_options", l.context, uintptr(options))
	}
	return nil
}
