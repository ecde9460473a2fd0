// Package child runs helper programs so that they never outlive pqlab, and
// never work on the same files at once.
package child

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// Output has run start a command that ends with ctx, and returns its standard output.
func Output(ctx context.Context, cmd *exec.Cmd, run func(*exec.Cmd) error) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := run(cmd); ctx.Err() != nil {
		return "", ctx.Err()
	} else if err != nil {
		return "", WithOutput(err, stderr.String())
	}
	return stdout.String(), nil
}

// WithOutput adds a failed program's last words to its error, on one line. It
// keeps only the error's text, so that the program's exit code is not taken for pqlab's.
func WithOutput(err error, output string) error {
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

// Submatch returns the first group of a pattern in what a program said, or "".
func Submatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// Exists reports whether there is a file or a folder at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
