// Package thread gives work that changes a thread for good, such as entering a
// namespace, a thread that nothing else will use.
package thread

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Disposable starts f on a thread that ends when f returns.
func Disposable(f func()) {
	claimed := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends, and /proc/self speaks for it. Holding
			// it meanwhile forces f onto another.
			Disposable(f)
			runtime.UnlockOSThread()
			close(claimed)
			return
		}
		close(claimed)
		f()
	}()
	<-claimed
}
