// Package tap collects a lab's packets: it taps interfaces, sorts the frames by
// connection, and records them as pcapng. Package capture analyses them.
package tap
