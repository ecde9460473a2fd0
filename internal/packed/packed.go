// Package packed knows the kinds of compression that a reader of captures unpacks.
package packed

import "strings"

// MagicBytes is how much of a file's start By needs.
const MagicBytes = 4

// By returns "gzip", "zstd" or "" for a file that starts with head.
func By(head []byte) string {
	magic := string(head[:min(len(head), MagicBytes)])
	// A zstd stream may open with a skippable frame, as pzstd's does.
	skippable := len(magic) == MagicBytes && magic[0]>>4 == 5 && magic[1:] == "\x2a\x4d\x18"
	switch {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		return "gzip"
	case magic == "\x28\xb5\x2f\xfd" || skippable:
		return "zstd"
	}
	return ""
}
