// Package secret stands in for a command's arguments, which may hold a user's token.
package secret

import (
	"crypto/sha256"
	"fmt"
)

// Hash is what pqlab stores of the arguments that follow a command's program.
func Hash(argv []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", argv[1:]))
	return fmt.Sprintf("(arguments sha256:%x)", sum[:8])
}
