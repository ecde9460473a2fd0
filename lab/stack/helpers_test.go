package stack

import (
	"errors"
	"strings"
)

// isError reports whether err is an E whose message holds the text.
func isError[E error](err error, text string) bool {
	_, ok := errors.AsType[E](err)
	return ok && strings.Contains(err.Error(), text)
}
