// Package realtime runs timed work ahead of everything else on the machine, and
// takes that back from work that would starve it.
package realtime
