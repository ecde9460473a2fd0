// Package capture turns packets into facts. It follows TCP connections and
// their TLS handshakes, and gives each wait a cause.
//
// An [Analyzer] reads a capture file, or takes packets one by one, and reports
// each [Connection]. A [Reader] gives the packets themselves, and [Pair]
// analyses captures from both ends of a path together. None needs privileges.
// The fields of what they report are described in package [fact], and
// docs/captures.md says what is read and how it is counted.
package capture
