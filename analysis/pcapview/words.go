package pcapview

import (
	"regexp"
	"strconv"
	"strings"
)

// number groups digits in threes.
func number(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// ShellWord quotes a word, where needed, for a command that the user may paste.
func ShellWord(word string) string {
	if plain, _ := regexp.MatchString(`^[\w./:,+=@%-]+$`, word); plain {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
