// Package words holds the turns of English that every layer's messages need.
package words

import "fmt"

// Count gives a number with its noun, as in "1 byte" and "2 bytes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
