// Package nginx drives nginx as a server. Its OpenSSL gives the clients and the certificates.
package nginx

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/pqlab/pqlab/lab/algorithm"
	"github.com/pqlab/pqlab/lab/endpoint"
	"github.com/pqlab/pqlab/lab/endpoint/openssl"
	"github.com/pqlab/pqlab/lab/internal/child"
	"github.com/pqlab/pqlab/lab/pki"
)

// Driver is an nginx program that is known to run on its stack's OpenSSL.
type Driver struct {
	*openssl.Driver
	path, version string
	http3         bool
}

const (
	nginxConfigFile = "nginx.conf"
	nginxPageBytes  = 5000
)

var (
	nginxVersion = regexp.MustCompile(`nginx version: nginx/(\S+)`)
	nginxBuiltOn = regexp.MustCompile(`built with OpenSSL (\S+)`)
	nginxRunsOn  = regexp.MustCompile(`running with OpenSSL (\S+)`)
)

// Every path is relative to the server's folder, so none needs quoting. The
// limits are high so that nginx never ends a connection or a ticket by itself.
var nginxConfig = template.Must(template.New("").Parse(`daemon off;
master_process off;
{{if .Root}}user root root;
{{end -}}
pid nginx.pid;
error_log stderr error;
events {
    worker_connections 8192;
}
http {
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    default_type "` + endpoint.PayloadType + `";
    server_tokens off;
    etag off;
    open_file_cache max=8;
    keepalive_requests 1000000000;
    keepalive_timeout 1d;
    keepalive_time 7d;
    server {
{{- if .QUIC}}
        listen {{.Addr}} quic;
        quic_retry {{if .Retry}}on{{else}}off{{end}};
{{- else}}
        listen {{.Addr}} ssl backlog=65535;
{{- end}}
        ssl_protocols {{if .TLS12}}TLSv1.2 {{end}}TLSv1.3;
        ssl_ecdh_curve {{.Group}};
        ssl_certificate chain.pem;
        ssl_certificate_key chain.key;
{{- if .Fallback}}
        ssl_certificate fallback.pem;
        ssl_certificate_key fallback.key;
{{- end}}
        ssl_session_tickets on;
        ssl_session_timeout 1d;
{{- if .EarlyData}}
        ssl_early_data on;
        lingering_close always; # or it closes ahead of the client's Finished, which then draws a reset
{{- end}}
{{- if .Compression}}
        ssl_certificate_compression on;
{{- end}}
{{- if .Mutual}}
        ssl_verify_client on;
        ssl_verify_depth ` + openssl.VerifyDepth + `;
        ssl_client_certificate client-root.pem;
{{- end}}
        root .;
        location / {
            try_files /` + endpoint.PayloadFile + ` =404;
        }
    }
}
`))

// Inspect runs a program, to see that it is nginx on that OpenSSL, and of the version wanted, if any.
func Inspect(path, want string, o *openssl.Driver) (*Driver, error) {
	ctx, cancel := context.WithTimeout(context.Background(), endpoint.QueryTimeout)
	defer cancel()
	var said bytes.Buffer
	cmd := endpoint.Command{Argv: []string{path, "-V"}, Env: o.Environment()}.Process(ctx)
	cmd.Stderr = &said
	if err := child.Run(cmd); err != nil {
		return nil, fmt.Errorf("%s does not run: %w", path, child.WithOutput(err, said.String()))
	}
	out := said.String()
	version, own := child.Submatch(nginxVersion, out), o.Versions().Version
	switch library := cmp.Or(child.Submatch(nginxRunsOn, out), child.Submatch(nginxBuiltOn, out), "none"); {
	case version == "":
		return nil, fmt.Errorf("%s is not nginx", path)
	case want != "" && version != want:
		return nil, fmt.Errorf("%s is nginx %s, not %s", path, version, want)
	case library != own:
		return nil, fmt.Errorf("the OpenSSL that %s loads is %s, not %s", path, library, own)
	}
	return &Driver{Driver: o, path: path, version: version, http3: strings.Contains(out, "--with-http_v3_module")}, nil
}

// Abilities has every kind of session, and the same response at every path.
func (n *Driver) Abilities() endpoint.Abilities {
	a := n.Driver.Abilities()
	a.NoSession, a.PayloadPath, a.ProgramDirs = nil, "", slices.Insert(a.ProgramDirs, 0, filepath.Dir(n.path))
	if a.NoCompression == nil && !openssl.AtLeast(n.version, 1, 29, 1) {
		a.NoCompression = n.Lacks("certificate compression, which came with nginx 1.29.1", "use a later nginx")
	}
	if !n.http3 {
		a.NoQUICServer = n.Lacks("QUIC server, since its nginx was built without HTTP/3",
			"run an nginx that has it as a server_command, as examples/nginx/nginx-http3.yaml does, or use openssl-3.5.0 or the go stack")
	}
	return a
}

// Versions adds nginx's to OpenSSL's.
func (n *Driver) Versions() endpoint.Versions {
	v, own := n.Driver.Versions(), " (nginx "+n.version+")"
	v.Version, v.Summary = v.Version+own, v.Summary+own
	return v
}

// Files adds the part "nginx" to OpenSSL's.
func (n *Driver) Files(ctx context.Context) (parts map[string]string, loaded []string, err error) {
	if parts, loaded, err = n.Driver.Files(ctx); err == nil {
		parts["nginx"] = n.path
	}
	return parts, append(loaded, n.path), err
}

// ServerCommand writes the configuration, and copies the chains to where that names them.
func (n *Driver) ServerCommand(e endpoint.Config, g []algorithm.Group) (endpoint.Command, error) {
	server := endpoint.Command{Argv: []string{n.path, "-p", ".", "-c", nginxConfigFile, "-e", "stderr"}, Env: n.Environment()}
	server, err := server.Serving(e.Dir, "", cmp.Or(max(e.Response, 0), nginxPageBytes))
	if err != nil {
		return server, err
	}
	var config bytes.Buffer
	err = nginxConfig.Execute(&config, map[string]any{
		"Addr": e.Addr, "QUIC": e.QUIC, "Retry": e.Retry, "Group": n.ServerGroups(g), "TLS12": e.TLS12, "Fallback": e.Fallback.Cert,
		"EarlyData": e.Session == endpoint.ZeroRTT, "Compression": e.Compression, "Mutual": e.IsMutual(),
		// As root, nginx looks up its default group, nobody, which Debian lacks.
		"Root": os.Geteuid() == 0 && !e.OtherUser,
	})
	return server, cmp.Or(err, os.WriteFile(filepath.Join(e.Dir, nginxConfigFile), config.Bytes(), 0o600),
		pki.Concatenate(filepath.Join(e.Dir, "chain.pem"), 0o600, e.Credentials.Cert, e.Credentials.Intermediates),
		pki.Concatenate(filepath.Join(e.Dir, "chain.key"), 0o600, e.Credentials.Key),
		pki.Concatenate(filepath.Join(e.Dir, "fallback.pem"), 0o600, e.Fallback.Cert, e.Fallback.Intermediates),
		pki.Concatenate(filepath.Join(e.Dir, "fallback.key"), 0o600, e.Fallback.Key),
		pki.Concatenate(filepath.Join(e.Dir, "client-root.pem"), 0o600, e.Mutual.Root))
}
