package libssl

import (
	"crypto/tls"
	"errors"
	"fmt"
)

func (s Settings) load() (api, error) {
	var extra []string
	if s.QUIC {
		extra = append(extra, quicFunctions...)
	}
	if s.Provider == "" {
		return load(s.Libcrypto, s.Libssl, extra...)
	}
	a, err := load(s.Libcrypto, s.Libssl, append(extra, "OSSL_PROVIDER_load")...)
	if err != nil {
		return nil, err
	}
	for _, provider := range []string{s.Provider, "default"} {
		if a.call("OSSL_PROVIDER_load", 0, uintptr(cString(provider))) == 0 {
			return nil, a.lastError()
		}
	}
	return a, nil
}

// context makes an SSL_CTX with all the settings but Root.
func (s Settings) context(a api, method string) (context uintptr, err error) {
	if context = a.call("SSL_CTX_new", a.call(method)); context == 0 {
		return 0, a.lastError()
	}
	if s.QUIC {
		a.call("SSL_CTX_ctrl", context, ctrlMode, modePartialWrites, 0)
	} else {
		a.call("SSL_CTX_set_options", context, ignoreUnexpectedEOF)
		version := uintptr(tls.VersionTLS13)
		if s.TLS12 {
			version = tls.VersionTLS12
		}
		err = errors.Join(
			a.must("SSL_CTX_ctrl", context, ctrlSetMinVersion, version, 0),
			a.must("SSL_CTX_ctrl", context, ctrlSetMaxVersion, version, 0))
	}
	return context, errors.Join(err, a.offer(context, s.Groups), a.identify(context, s.Own), a.identify(context, s.Fallback), a.allowCompression(context, s.Compression))
}

func (a api) offer(context uintptr, groups string) error {
	if groups == "" {
		return nil
	}
	return a.must("SSL_CTX_ctrl", context, ctrlSetGroupsList, 0, uintptr(cString(groups)))
}

// demand has the peer's chain verified, whatever its dates.
func (a api) demand(context, mode uintptr) error {
	a.call("SSL_CTX_set_verify", context, mode, 0)
	return a.must("X509_VERIFY_PARAM_set_flags", a.call("SSL_CTX_get0_param", context), flagNoCheckTime)
}

// trust loads a root, or without one the default ones.
func (a api) trust(context uintptr, root string) error {
	if root == "" {
		return a.must("SSL_CTX_set_default_verify_paths", context)
	}
	return a.must("SSL_CTX_load_verify_locations", context, uintptr(cString(root)), 0)
}

// identify loads an end's own chain, as s_client's -cert, -key and -cert_chain do.
func (a api) identify(context uintptr, c Chain) error {
	if c.Cert == "" {
		return nil
	}
	// libssl would complete the chain from the certificates that it trusts, and send a root.
	a.call("SSL_CTX_ctrl", context, ctrlMode, modeNoAutoChain, 0)
	if err := a.must("SSL_CTX_use_certificate_file", context, uintptr(cString(c.Cert)), filePEM); err != nil {
		return err
	}
	if err := a.must("SSL_CTX_use_PrivateKey_file", context, uintptr(cString(c.Key)), filePEM); err != nil || c.Intermediates == "" {
		return err
	}
	file := a.call("BIO_new_file", uintptr(cString(c.Intermediates)), uintptr(cString("r")))
	if file == 0 {
		return fmt.Errorf("open %s: %w", c.Intermediates, a.lastError())
	}
	defer a.call("BIO_free", file)
	for {
		certificate := a.call("PEM_read_bio_X509", file, 0, 0, 0)
		if certificate == 0 {
			a.call("ERR_clear_error") // the end of the file counts as one
			return nil
		}
		if err := a.must("SSL_CTX_ctrl", context, ctrlAddChainCert, 0, certificate); err != nil {
			return err
		}
	}
}

// allowCompression only ever turns it off: a libssl that has it uses it unasked.
func (a api) allowCompression(context uintptr, allow bool) error {
	switch known := a[compressionMarker] != 0; {
	case allow && !known:
		return errors.New("this libssl has no certificate compression")
	case !allow && known:
		options := noCertCompression
		a.call("SSL_CTX_set_options", context, uintptr(options))
	}
	return nil
}
