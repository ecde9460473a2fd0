// Package secret takes what may be a user's token out of the text that pqlab stores.
package secret

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Hash stands in for the arguments that follow a command's program.
func Hash(argv []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", argv[1:]))
	return fmt.Sprintf("(arguments sha256:%x)", sum[:8])
}

const masked = "***"

var (
	// word leaves out the punctuation around it.
	word = regexp.MustCompile(`[^\s"'()\[\]<>,.:;!?](?:\S*[^\s"'()\[\]<>,.:;!?])?`)
	// prose is an ordinary word, an acronym, a small number or the name of an exception.
	prose = regexp.MustCompile(`^(?:[A-Z]?[a-z]{1,13}(?:'t)?|[A-Z]{1,5}|\d{1,3}|[A-Z]{0,4}(?:[A-Z][a-z]+)*(?:Error|Exception)|self-signed|OpenSSL)$`)
	// label comes before a secret of any shape.
	label = regexp.MustCompile(`(?i)^(?:bearer|basic)$|(?:token|password|secret|cookie|api.?key)$`)
)

// Mask keeps the plain words of what the program argv wrote. A program may quote
// its arguments or a private file in an error, so any other word is left out.
func Mask(output string, argv []string) string {
	given := strings.FieldsFunc(strings.Join(argv[1:], " "), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	signer, _, _ := strings.Cut(output, ": ")
	previous := ""
	return word.ReplaceAllStringFunc(output, func(w string) string {
		// The shortest words are in any sentence, and a program signs its errors with its name.
		isGiven := len(w) > 3 && w != signer && slices.Contains(given, w)
		isLabelled := label.MatchString(previous)
		if previous = w; w == filepath.Base(argv[0]) || prose.MatchString(w) && !isGiven && !isLabelled {
			return w
		}
		return masked
	})
}
