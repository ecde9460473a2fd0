package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pqlab/pqlab/lab/stack/internal/child"
)

// openssl is an OpenSSL program that is known to run.
type openssl struct {
	path       string
	libraryDir string // set for a build that cannot find its own libraries
	version    string
	modulesDir string
	compresses bool     // it can compress certificates
	provider   provider // zero without oqs-provider
}

const queryTimeout = 20 * time.Second

var (
	versionLine    = regexp.MustCompile(`(?m)^OpenSSL (\d+\.\d+\.\d+\S*)`)
	libraryVersion = regexp.MustCompile(`\(Library: OpenSSL (\S+)`)
	modulesLine    = regexp.MustCompile(`(?m)^MODULESDIR: "(.*)"`)
	compressorFlag = regexp.MustCompile(`(?m)^compiler:.* -D(ZLIB|BROTLI|ZSTD)\b`)
	digits         = regexp.MustCompile(`\d+`)
)

// systemBinary prefers the distribution's program to PATH, which sudo changes.
func systemBinary() string {
	for _, name := range []string{"/usr/bin/openssl", "openssl"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func inspect(path string) (*openssl, error) {
	if !exists(path) {
		return nil, fmt.Errorf("%s does not exist", path)
	}
	o := &openssl{path: path, libraryDir: ownLibraries(path)}
	out, err := o.query("version", "-a")
	if err != nil {
		return nil, fmt.Errorf("%s does not run: %w", path, err)
	}
	o.version, o.modulesDir = submatch(versionLine, out), submatch(modulesLine, out)
	if o.version == "" {
		return nil, fmt.Errorf("%s is not OpenSSL", path)
	}
	if !o.atLeast(1, 1, 1) {
		return nil, fmt.Errorf("%s is OpenSSL %s, and TLS 1.3 needs 1.1.1 or later", path, o.version)
	}
	o.compresses = o.atLeast(3, 2) && compressorFlag.MatchString(out)
	// The library does the work, so results would carry the wrong version.
	if library := submatch(libraryVersion, out); library != "" && library != o.version {
		return nil, fmt.Errorf("%s is OpenSSL %s but loads the libraries of %s", path, o.version, library)
	}
	return o, nil
}

// ownLibraries returns the folder of the libcrypto that was built with a
// program. A build from source has no run path by default, and would otherwise
// load the system's.
func ownLibraries(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	prefix := filepath.Dir(filepath.Dir(path))
	if prefix == "/" || prefix == "/usr" || exists(filepath.Join(prefix, "conda-meta")) {
		return ""
	}
	for _, folder := range []string{"lib64", "lib", "."} {
		if dir := filepath.Join(prefix, folder); exists(filepath.Join(dir, "libcrypto.so")) {
			return dir
		}
	}
	return ""
}

func submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func (o *openssl) atLeast(version ...int) bool { return atLeast(o.version, version...) }

func atLeast(have string, version ...int) bool {
	var own []int
	for _, field := range digits.FindAllString(have, 3) {
		n, _ := strconv.Atoi(field)
		own = append(own, n)
	}
	return slices.Compare(own, version) >= 0
}

// command builds a command line. The provider comes first, because OpenSSL
// looks some algorithms up while it is still reading options.
func (o *openssl) command(subcommand string, args ...string) Command {
	argv := []string{o.path, subcommand}
	if o.provider.path != "" {
		argv = append(argv, "-provider", o.provider.path, "-provider", "default")
	}
	return Command{Argv: append(argv, args...), Env: o.environment()}
}

func (o *openssl) environment() []string {
	// An empty configuration keeps the host's crypto policy out of the results.
	env := []string{"LC_ALL=C", "OPENSSL_CONF=" + os.DevNull}
	if o.libraryDir != "" {
		env = append(env, "LD_LIBRARY_PATH="+o.libraryDir)
	}
	return env
}

// query runs a subcommand that should answer at once.
func (o *openssl) query(subcommand string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), queryTimeout)
	defer cancel()
	return o.command(subcommand, args...).output(ctx)
}

func (c Command) process(ctx context.Context) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Env = c.Env
	return cmd
}

func (c Command) output(ctx context.Context) (string, error) { return c.outputThrough(ctx, child.Run) }

func (c Command) outputThrough(ctx context.Context, run func(*exec.Cmd) error) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := c.process(ctx)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := run(cmd); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		return "", withOutput(err, stderr.String())
	}
	return stdout.String(), nil
}

// withOutput adds a failed program's last words to its error, on one line. It
// keeps only the error's text, so that the program's exit code is not taken for pqlab's.
func withOutput(err error, output string) error {
	const keep = 4
	var lines []string
	for line := range strings.Lines(output) {
		// Key generation draws its progress with these characters.
		if strings.Trim(line, ".+*- \t\r\n") != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	if len(lines) == 0 {
		return errors.New(err.Error())
	}
	return fmt.Errorf("%s: %s", err.Error(), strings.Join(lines[max(0, len(lines)-keep):], " | "))
}
