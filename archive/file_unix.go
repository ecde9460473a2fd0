//go:build unix

package archive

import (
	"errors"
	"os"
	"syscall"
)

// tryLock takes a lock that ends with the file's last descriptor.
func tryLock(file *os.File) (taken bool, err error) {
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

// unlock does not wait for a child, between fork and exec, to drop its copy
// of the descriptor.
func unlock(file *os.File) error {
	return errors.Join(syscall.Flock(int(file.Fd()), syscall.LOCK_UN), file.Close())
}

// hasOtherNames reports whether a file has a hard link, or may have.
func hasOtherNames(file *os.File) bool {
	var stat syscall.Stat_t
	return syscall.Fstat(int(file.Fd()), &stat) != nil || stat.Nlink > 1
}
