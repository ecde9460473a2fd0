package invoker

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/pqlab/pqlab/internal/need"
)

var caller = User{UID: 4242, GID: 4242, Sudo: true}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// enterLayout makes the working folder one with these in it: mine and data are
// the caller's, system is root's and holds the file kept, and shared is like /tmp.
func enterLayout(t *testing.T) {
	need.Root(t)
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Mkdir("mine", 0o755), os.Mkdir("data", 0o755), os.Mkdir("system", 0o755), os.Mkdir("shared", 0o755),
		os.Chmod(".", 0o755), os.Chmod("shared", 0o777|fs.ModeSticky), caller.Own("mine"), caller.Own("data"),
		os.WriteFile("system/kept", []byte("kept"), 0o644), os.WriteFile("shared/kept", []byte("kept"), 0o644)))
}

func wantOwner(t *testing.T, uid int, paths ...string) {
	t.Helper()
	for _, path := range paths {
		info, err := os.Lstat(path)
		must(t, err)
		if got := info.Sys().(*syscall.Stat_t).Uid; int(got) != uid {
			t.Errorf("%s belongs to %d, want %d", path, got, uid)
		}
	}
}

func wantUntouched(t *testing.T) {
	t.Helper()
	for _, dir := range []string{"system", "shared"} {
		data, _ := os.ReadFile(dir + "/kept")
		if left, _ := os.ReadDir(dir); len(left) != 1 || string(data) != "kept" {
			t.Errorf("%s holds %v, and its file %q", dir, left, data)
		}
		wantOwner(t, 0, dir, dir+"/kept")
	}
}

func TestRootWritesWhereTheCallerNamedARealFolder(t *testing.T) {
	enterLayout(t)
	must(t, errors.Join(caller.MkdirAll("system/a/b"), caller.WriteFile("system/a/../file", nil)))
	wantOwner(t, caller.UID, "system/a", "system/a/b", "system/file")
	wantOwner(t, 0, "system")
}

func TestALinkToTheCallersOwnFolderWorks(t *testing.T) {
	enterLayout(t)
	must(t, os.Symlink("../data", "mine/results"))
	must(t, errors.Join(caller.MkdirAll("mine/results/a/b"), caller.WriteFile("mine/results/file", nil)))
	wantOwner(t, caller.UID, "data/a", "data/a/b", "data/file")
}

func TestALinkGivesNoMoreThanTheCallersRights(t *testing.T) {
	enterLayout(t)
	must(t, errors.Join(os.Symlink("../system", "mine/system"), os.Symlink("../shared", "mine/shared"), os.Symlink("../data", "mine/data"),
		os.Mkdir("group", 0o755), os.Chmod("group", 0o775), os.Symlink("../group", "mine/group"),
		os.MkdirAll("closed/open", 0o700), os.Chmod("closed/open", 0o777), os.Symlink("../closed/open", "mine/closed")))
	for what, err := range map[string]error{
		"a folder":                   caller.MkdirAll("mine/system/new"),
		"the link itself":            caller.MkdirAll("mine/system"),
		"a new file":                 caller.WriteFile("mine/system/new", nil),
		"a file":                     caller.WriteFile("mine/system/kept", nil),
		"the parent of a link":       caller.WriteFile("mine/data/../system/kept", nil),
		"another's file in a sticky": caller.WriteFile("mine/shared/kept", nil),
		"a folder of root's group":   caller.WriteFile("mine/group/new", nil),
		"behind a closed folder":     caller.WriteFile("mine/closed/new", nil),
	} {
		if !errors.Is(err, ErrLink) || !strings.Contains(err.Error(), "is a symbolic link") {
			t.Errorf("%s: got %v", what, err)
		}
	}
	wantUntouched(t)
}

func TestALinkAtTheEndIsReplaced(t *testing.T) {
	enterLayout(t)
	must(t, errors.Join(os.Symlink("../system/kept", "mine/soft"), os.Link("system/kept", "mine/hard"), syscall.Mkfifo("mine/pipe", 0o644)))
	if err := caller.Own("mine/hard"); err == nil {
		t.Error("a hard link to root's file was given away")
	}
	must(t, caller.Own("mine/soft"))
	for _, path := range []string{"mine/soft", "mine/hard", "mine/pipe"} {
		must(t, caller.WriteFile(path, []byte("new")))
		wantOwner(t, caller.UID, path)
	}
	wantUntouched(t)
}

func TestAnOpenFolderIgnoresALaterLink(t *testing.T) {
	enterLayout(t)
	f, err := caller.CreateFolder("mine/out")
	must(t, err)
	must(t, errors.Join(os.Rename("mine/out", "mine/moved"), os.Symlink("../system", "mine/out")))
	must(t, errors.Join(f.Replace("kept", func(io.Writer) error { return nil }), f.Close()))
	wantOwner(t, caller.UID, "mine/moved/kept")
	wantUntouched(t)
}

func TestOnlyTheWorkLosesRootsRights(t *testing.T) {
	enterLayout(t)
	must(t, os.Symlink("../data", "mine/results"))
	f, err := caller.OpenFolder("mine/results")
	must(t, err)
	defer func() { must(t, f.Close()) }()
	groups, _ := os.Getgroups()
	must(t, f.Do(func() error {
		err := f.Do(func() error { return nil })
		if os.WriteFile("system/denied", nil, 0o644) == nil {
			t.Error("a nested call gave root's rights back")
		}
		var other sync.WaitGroup
		other.Go(func() { err = errors.Join(err, os.WriteFile("system/beside", nil, 0o644)) })
		other.Wait()
		return err
	}))
	must(t, os.WriteFile("system/after", nil, 0o644))
	wantOwner(t, 0, "system/beside", "system/after")
	if after, _ := os.Getgroups(); !slices.Equal(after, groups) {
		t.Errorf("the groups were %v, and are %v", groups, after)
	}
}

func TestWhatIsNoFolderIsRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, errors.Join(os.Chmod(".", 0o777), os.Symlink("nowhere", "dangling"), syscall.Mkfifo("pipe", 0o644)))
	users := []User{{}}
	if os.Geteuid() == 0 {
		users = append(users, caller)
	}
	for _, u := range users {
		if err := u.MkdirAll("dangling/out"); err == nil || !strings.Contains(err.Error(), "dangling is a symbolic link to nowhere") {
			t.Errorf("a dangling link gave %v", err)
		}
		if _, err := u.OpenFolder("pipe"); !errors.Is(err, syscall.ENOTDIR) {
			t.Errorf("a pipe gave %v", err)
		}
	}
	if left, _ := os.ReadDir("."); len(left) != 2 {
		t.Errorf("left %v", left)
	}
}
