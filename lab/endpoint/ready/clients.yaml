# Each client keeps its own offer of versions, groups and signatures. Its arguments only lead it to the lab's server.
- name: curl
  title: curl
  programs: [curl]
  conda: curl
  ask_version: [--version]
  version: ^curl (\S+)
  args: [--disable, --silent, --show-error, --fail, --cacert, "{root}", --connect-to, "::{host}", "https://{name}:{port}/"]
  quic_args: [--http3-only]
  quic_needs: HTTP3

- name: chromium
  title: Chromium
  programs: [chromium, chromium-browser, google-chrome]
  ask_version: [--version]
  version: '(?:Chromium|Chrome) (\d+)'
  heavy: true
  pinned: true
  args:
    - --headless
    - --disable-gpu
    - --no-first-run
    - --disable-background-networking
    - --disable-component-update
    - --disable-sync
    - --no-proxy-server
    - "--user-data-dir={dir}"
    - "--host-resolver-rules=MAP {name} {host}, MAP * ~NOTFOUND"
    - "--ignore-certificate-errors-spki-list={spki}" # it takes no root from its command line
    - "--ssl-key-log-file={keylog}"
    - --dump-dom
    - "https://{name}:{port}/"
  quic_args: [--enable-quic, "--origin-to-force-quic-on={name}:{port}"]
  root_args: [--no-sandbox] # it will not start as root otherwise

- name: firefox
  title: Firefox
  programs: [firefox, firefox-esr]
  conda: firefox
  ask_version: [--version]
  version: 'Firefox (\d+)'
  heavy: true
  pinned: true
  # Its page of errors never finishes loading, so a page of ours makes the request.
  args: [--headless, --no-remote, --profile, "{dir}", --screenshot, "{dir}/page.png", "file://{dir}/page.html"]
  files:
    page.html: <img src="https://{name}:{port}/"><img src="https://{fallback_name}:{port}/">
    # The exceptions that a user adds by hand. Each name can have only one.
    cert_override.txt: "{name}:{port}:\tOID.2.16.840.1.101.3.4.2.1\t{fingerprint}\t\n{fallback_name}:{port}:\tOID.2.16.840.1.101.3.4.2.1\t{fallback_fingerprint}\t\n"
    user.js: |
      user_pref("network.dns.forceResolve", "{address}");
      user_pref("network.proxy.type", 0);
      user_pref("network.manage-offline-status", false);
      user_pref("security.OCSP.enabled", 0);

- name: node
  title: Node
  programs: [node, nodejs]
  conda: nodejs
  ask_version: [--version]
  version: ^v(\d+)
  args: ["--tls-keylog={keylog}", "{dir}/client.cjs"]
  files:
    client.cjs: |
      const ca = require("fs").readFileSync("{root}");
      require("https").get({ host: "{address}", port: {port}, servername: "{name}", headers: { host: "{name}" }, agent: false, ca }, (response) => response.resume());

- name: python
  title: Python
  programs: [python3]
  conda: python
  ask_version: [--version]
  version: ^Python (\d+\.\d+)
  args: [-I, "{dir}/client.py"]
  files:
    client.py: |
      import http.client, socket, ssl
      context = ssl.create_default_context(cafile="{root}")
      context.keylog_filename = "{keylog}"
      context.set_alpn_protocols(["http/1.1"])
      connection = http.client.HTTPConnection("{name}")
      connection.sock = context.wrap_socket(socket.create_connection(("{address}", {port})), server_hostname="{name}")
      connection.request("GET", "/")
      connection.getresponse().read()

- name: java
  title: Java
  programs: [java]
  conda: openjdk
  ask_version: [--version]
  version: ^\S+ (\d+)
  heavy: true
  args: [-XX:TieredStopAtLevel=1, -XX:-UsePerfData, "-Djdk.net.hosts.file={dir}/hosts", "{dir}/Client.java"]
  files:
    hosts: "{address} {name}\n"
    Client.java: |
      import javax.net.ssl.*;
      public class Client {
        public static void main(String[] unused) throws Exception {
          var roots = java.security.KeyStore.getInstance("PKCS12");
          roots.load(null, null);
          for (var root : java.security.cert.CertificateFactory.getInstance("X.509").generateCertificates(new java.io.FileInputStream("{root}")))
            roots.setCertificateEntry("root" + roots.size(), root);
          var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
          trust.init(roots);
          var context = SSLContext.getInstance("TLS");
          context.init(null, trust.getTrustManagers(), null);
          HttpsURLConnection.setDefaultSSLSocketFactory(context.getSocketFactory());
          java.net.URI.create("https://{name}:{port}/").toURL().openStream().readAllBytes();
        }
      }

- name: go
  title: Go
  programs: [go, /usr/local/go/bin/go]
  conda: go-nocgo
  ask_version: [version]
  version: ^go version go(\d+\.\d+)
  heavy: true
  env: [CGO_ENABLED=0, GOTOOLCHAIN=local]
  args: [run, -C, "{dir}", client.go]
  files:
    client.go: |
      package main
      import ("crypto/tls"; "crypto/x509"; "io"; "log"; "os")
      func main() {
        root, _ := os.ReadFile("{root}")
        keys, _ := os.OpenFile("{keylog}", os.O_WRONLY|os.O_APPEND, 0)
        config := &tls.Config{ServerName: "{name}", RootCAs: x509.NewCertPool(), KeyLogWriter: keys}
        config.RootCAs.AppendCertsFromPEM(root)
        conn, err := tls.Dial("tcp", "{host}", config)
        if err != nil { log.Fatal(err) }
        io.WriteString(conn, "GET / HTTP/1.1\r\nHost: {name}\r\nConnection: close\r\n\r\n")
        io.Copy(io.Discard, conn)
      }

- name: old-openssl
  title: OpenSSL
  programs: [openssl]
  conda: openssl=1.1.1
  ask_version: [version]
  version: ^OpenSSL (1\.1\.1|3\.[0-4])\D # the releases with TLS 1.3 and without ML-KEM
  args: [s_client, -connect, "{host}", -servername, "{name}", -CAfile, "{root}", -verify_return_error, -verify_hostname, "{name}", -keylogfile, "{keylog}", -quiet]
  input: "GET / HTTP/1.1\r\nHost: {name}\r\nConnection: close\r\n\r\n"
