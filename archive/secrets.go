package archive

import (
	"fmt"
	"maps"
	"regexp"
	"strconv"

	"github.com/pqlab/pqlab/internal/secret"
)

var (
	quotedArgument = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// argumentList is a command as a setting spells it out.
	argumentList = regexp.MustCompile(fmt.Sprintf(`\[%s(?: %[1]s)*\]`, quotedArgument))
)

// PublicSettings is Settings with a hash in place of each command's arguments,
// unless the grid has keep_secrets. The first release stored them all.
func (m Manifest) PublicSettings() map[string]string {
	if m.Settings["keep_secrets"] == "true" {
		return m.Settings
	}
	return m.hashedSettings()
}

func (m Manifest) hashedSettings() map[string]string {
	settings := maps.Clone(m.Settings)
	for _, key := range []string{"client_command", "server_command"} {
		if commands, ok := settings[key]; ok {
			settings[key] = argumentList.ReplaceAllStringFunc(commands, hashArguments)
		}
	}
	return settings
}

func hashArguments(list string) string {
	argv := quotedArgument.FindAllString(list, -1)
	for i, quoted := range argv {
		argv[i], _ = strconv.Unquote(quoted) // a malformed one only changes the hash
	}
	return strconv.Quote(argv[0]) + " " + secret.Hash(argv)
}
