package stack

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"text/template"

	"github.com/pqlab/pqlab/lab/stack/internal/child"
)

// nginx is an nginx program that is known to run on its stack's OpenSSL.
type nginx struct {
	path, version string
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
    default_type ` + payloadType + `;
    server_tokens off;
    etag off;
    open_file_cache max=8;
    keepalive_requests 1000000000;
    keepalive_timeout 1d;
    keepalive_time 7d;
    server {
        listen {{.Addr}} ssl backlog=65535;
        ssl_protocols TLSv1.3;
        ssl_ecdh_curve {{.Group}};
        ssl_certificate chain.pem;
        ssl_certificate_key chain.key;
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
        ssl_verify_depth ` + verifyDepth + `;
        ssl_client_certificate client-root.pem;
{{- end}}
        root .;
        location / {
            try_files /` + payloadFile + ` =404;
        }
    }
}
`))

func inspectNginx(name, path string, o *openssl) (*nginx, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	var said bytes.Buffer
	cmd := Command{Argv: []string{path, "-V"}, Env: o.environment()}.process(ctx)
	cmd.Stderr = &said
	if err := child.Run(cmd); err != nil {
		return nil, fmt.Errorf("%s does not run: %w", path, withOutput(err, said.String()))
	}
	out := said.String()
	version, want := submatch(nginxVersion, out), submatch(looseNginx, name)
	switch library := cmp.Or(submatch(nginxRunsOn, out), submatch(nginxBuiltOn, out), "none"); {
	case version == "":
		return nil, fmt.Errorf("%s is not nginx", path)
	case want != "" && version != want:
		return nil, fmt.Errorf("%s is nginx %s, not %s", path, version, want)
	case library != o.version:
		return nil, fmt.Errorf("the OpenSSL that %s loads is %s, not %s", path, library, o.version)
	}
	return &nginx{path: path, version: version}, nil
}

func (s *Stack) nginxServer(e Endpoint, g group) (Command, error) {
	size := e.Response
	if size <= 0 {
		size = nginxPageBytes
	}
	if err := writePayload(e.Dir, "", size); err != nil {
		return Command{}, err
	}
	if err := copyCredentials(e); err != nil {
		return Command{}, err
	}
	var config bytes.Buffer
	err := nginxConfig.Execute(&config, map[string]any{
		"Addr": e.Addr, "Group": s.openssl.groupSpelling(g),
		"EarlyData": e.Session == ZeroRTT, "Compression": e.Compression, "Mutual": e.isMutual(),
		// As root, nginx looks up its default group, nobody, which Debian lacks.
		"Root": os.Geteuid() == 0 && !e.OtherUser,
	})
	if err != nil {
		return Command{}, err
	}
	if err := os.WriteFile(filepath.Join(e.Dir, nginxConfigFile), config.Bytes(), 0o600); err != nil {
		return Command{}, err
	}
	argv := []string{s.nginx.path, "-p", ".", "-c", nginxConfigFile, "-e", "stderr"}
	return Command{Argv: argv, Env: s.openssl.environment()}.in(e.Dir)
}

// copyCredentials puts the files where nginxConfig names them.
func copyCredentials(e Endpoint) error {
	for name, sources := range map[string][]string{
		"chain.pem":       {e.Credentials.Cert, e.Credentials.Intermediates},
		"chain.key":       {e.Credentials.Key},
		"client-root.pem": {e.Mutual.Root},
	} {
		if err := Concatenate(filepath.Join(e.Dir, name), 0o600, sources...); err != nil {
			return err
		}
	}
	return nil
}
