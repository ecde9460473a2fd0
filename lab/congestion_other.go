//go:build !linux

package lab

// CheckCongestion accepts any name, since only the Linux kernel that runs a lab can tell.
func CheckCongestion(string) error { return nil }
