package libssl

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// Values from OpenSSL's headers, where its macros hide them. They are part of
// its ABI, and the same from 1.1.1 to 4.0.
const (
	ctrlMode          = 33
	ctrlSetHostName   = 55
	ctrlAddChainCert  = 89
	ctrlSetGroupsList = 92
	ctrlSetMinVersion = 123
	ctrlSetMaxVersion = 124
	verifyPeer        = 1
	flagNoCheckTime   = 0x200000
	modeNoAutoChain   = 8
	filePEM           = 1
	earlyDataAccepted = 2

	// These options, one for each direction, exist from 3.2.
	noCertCompression uint64 = 1<<32 | 1<<33

	// This option exists from 3.0, and its bit does nothing in 1.1.1.
	ignoreUnexpectedEOF = 1 << 7

	errorWantRead   = 2
	errorWantWrite  = 3
	errorSyscall    = 5
	errorZeroReturn = 6
)

// api calls the functions of one libssl and its libcrypto by name.
type api map[string]uintptr

var functions = strings.Fields(`
	TLS_client_method SSL_CTX_new SSL_CTX_ctrl SSL_CTX_set_verify SSL_CTX_get0_param SSL_CTX_load_verify_locations
	SSL_CTX_set_default_verify_paths SSL_CTX_set_keylog_callback X509_VERIFY_PARAM_set1_host X509_VERIFY_PARAM_set_flags
	SSL_new SSL_free SSL_ctrl SSL_set_fd SSL_set_connect_state SSL_connect SSL_read SSL_write SSL_shutdown SSL_get_error
	SSL_CTX_set_options SSL_CTX_use_certificate_file SSL_CTX_use_PrivateKey_file BIO_new_file BIO_free PEM_read_bio_X509
	SSL_get_session SSL_set_session SSL_SESSION_dup SSL_SESSION_free SSL_SESSION_has_ticket SSL_SESSION_is_resumable
	SSL_SESSION_get_max_early_data SSL_write_early_data SSL_get_early_data_status
	ERR_get_error ERR_clear_error ERR_reason_error_string`)

// compressionMarker is exported by the releases that know certificate compression.
const compressionMarker = "SSL_CTX_compress_certs"

func load(libcrypto, libssl string, extra ...string) (api, error) {
	// Loaded first and by path, this libcrypto is the one that libssl and providers find.
	if _, err := purego.Dlopen(libcrypto, purego.RTLD_NOW|purego.RTLD_GLOBAL); err != nil {
		return nil, err
	}
	library, err := purego.Dlopen(libssl, purego.RTLD_NOW|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	a := api{}
	for _, name := range append(extra, functions...) {
		if a[name], err = purego.Dlsym(library, name); err != nil {
			return nil, err
		}
	}
	a[compressionMarker], _ = purego.Dlsym(library, compressionMarker) // 0 where it is missing
	return a, nil
}

// call runs a function that returns a pointer or a long. The directive keeps
// alive, and in place, whatever an argument was converted from.
//
//go:uintptrescapes
func (a api) call(name string, args ...uintptr) uintptr {
	result, _, _ := purego.SyscallN(a[name], args...)
	return result
}

// must runs a function that returns 1 for success.
//
//go:uintptrescapes
func (a api) must(name string, args ...uintptr) error {
	if int32(a.call(name, args...)) != 1 {
		return fmt.Errorf("%s: %w", name, a.lastError())
	}
	return nil
}

// lastError empties the calling thread's error queue into one error.
func (a api) lastError() error {
	code := a.call("ERR_get_error")
	if code == 0 {
		return errors.New("the connection was reset or closed")
	}
	reason := goString(a.call("ERR_reason_error_string", code))
	a.call("ERR_clear_error")
	return fmt.Errorf("%s (OpenSSL error %08X)", reason, code)
}

func cString(text string) unsafe.Pointer { return unsafe.Pointer(unsafe.StringData(text + "\x00")) }

func goString(pointer uintptr) string {
	return unix.BytePtrToString(*(**byte)(unsafe.Pointer(&pointer))) // C's memory, which never moves
}
