package fence

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

func TestReadOnlyInput(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"/in", "/tmp/in", "/app/deep/in", "/app", "/usr/share/no/such", "/lib/no-such", Home + "/in", "/etc/in"} {
		t.Run(target, func(t *testing.T) {
			input := folder(t, "f", "old")
			must(t, Give(input))
			change := func(writable bool) outcome {
				spec, _ := workspace(t)
				mount := Mount{Source: input, Target: target, Writable: writable}
				if writable {
					spec.Mounts = append(spec.Mounts, mount)
				} else { // the order must not matter
					spec.Mounts = append([]Mount{mount}, spec.Mounts...)
				}
				return inside(t, start(t, spec), `cat "$1/f" && printf new >"$1/f"`, target)
			}
			change(false).fails(t, "Read-only")
			change(true).prints(t, "old")
			outside(t, `cat "$1/f"`, input).prints(t, "new")
		})
	}
}

func TestInputInsideReadOnlyInput(t *testing.T) {
	t.Parallel()
	outer, inner := folder(t, "a", "1", "sub/b", "2"), folder(t, "c", "3")
	must(t, os.Symlink("a", filepath.Join(outer, "link")))
	f := start(t, Spec{
		Dir:    "/in",
		Mounts: []Mount{{Source: inner + "/c", Target: "/in/new/c"}, {Source: outer, Target: "/in"}},
		Files:  []File{{Path: "/in/d", Data: []byte("4")}},
	})
	inside(t, f, `cat link sub/b new/c d`).prints(t, "1234")
	for _, path := range []string{"a", "x", "sub/x", "new/x", "new/c", "d"} {
		inside(t, f, `echo >"$1"`, path).fails(t, "Read-only")
	}
	outside(t, `ls "$1"`, outer).prints(t, "a\nlink\nsub")
}

func TestPrivateInputIsReadable(t *testing.T) {
	t.Parallel()
	dir := folder(t, "private/f", "mine")
	outside(t, `chmod -R go= "$1"`, dir).prints(t, "")
	f := start(t, Spec{Mounts: []Mount{{Source: dir + "/private", Target: "/in"}}})
	inside(t, f, `cat /in/f`).prints(t, "mine")
}

func TestWhatIsWritable(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{Self: true, Files: []File{{Path: Home + "/.tool/settings", Data: []byte("set")}}})
	inside(t, f, `cat .tool/settings; touch /tmp/x /var/tmp/x /dev/shm/x .tool/x`).prints(t, "set")
	inside(t, f, `rm -f .tool/settings`).fails(t, "busy")
	for _, path := range []string{"/", "/etc/passwd", "/usr", "/dev", Self, ".tool/settings"} {
		inside(t, f, `chmod u+w "$1"`, path).fails(t, "Read-only")
	}
	inside(t, f, `grep ' tmpfs rw' /proc/mounts | grep -v size= | wc -l`).prints(t, "0")
	inside(t, f, `grep -cE ' /(tmp|var/tmp|dev/shm|home/agent) tmpfs rw.*size=' /proc/mounts`).prints(t, "4")
}

func TestWorkFolders(t *testing.T) {
	t.Parallel()
	for _, target := range []string{"/app", "/workspace", "/root", "/usr/src/app", Home, Home + "/x", "/home/user", "/tmp", "/tmp/x", "/var/www", "/opt/a/b"} {
		t.Run(target, func(t *testing.T) {
			must(t, CheckTarget(target))
			spec, dir := workspace(t)
			spec.Dir, spec.Mounts[0].Target = target, target
			inside(t, start(t, spec), `pwd | awk 1 >where`).prints(t, "")
			outside(t, `cat "$1/where"`, dir).prints(t, target)
		})
	}
}

func TestOddPaths(t *testing.T) {
	for _, name := range []string{"two words", `it's "quoted"`, "a,b:c\\d\ne", "\xff\xfe", "-x", strings.Repeat("n", 200)} {
		dir := folder(t, name+"/f", "here")
		must(t, Give(dir))
		must(t, os.Symlink(name, dir+"/link"))
		t.Chdir(dir)
		f := start(t, Spec{Dir: "/" + name, Mounts: []Mount{
			{Source: "link", Target: "/" + name, Writable: true},
			{Source: name + "/f", Target: "/tmp/" + name},
		}})
		inside(t, f, `cat f "/tmp/$1" && touch "./$1"`, name).prints(t, "herehere")
		_, err := os.Stat(filepath.Join(dir, name, name))
		must(t, err)
	}
}

func TestHide(t *testing.T) {
	t.Parallel()
	dir := folder(t)
	must(t, os.Symlink("/usr/share", dir+"/link"))
	const look = `ls -A /usr/share | head -1 | wc -l; head -c1 /usr/bin/env | wc -c`
	inside(t, start(t, Spec{Hide: []string{dir, "/", ""}}), look).prints(t, "1\n1")

	f := start(t, Spec{Hide: []string{dir + "/link", "/usr/bin/env", "/usr/lib/not/yet"}})
	inside(t, f, look).prints(t, "0\n0")
	inside(t, f, `grep -c ' /usr/lib/not/yet ' /proc/mounts`).prints(t, "1")
	inside(t, f, `touch /usr/share/x`).fails(t, "Read-only")

	f = start(t, Spec{Hide: []string{"/usr/share"}, Mounts: []Mount{{Source: dir, Target: "/usr/share/in"}}})
	inside(t, f, `ls /usr/share`).prints(t, "in")
}

func TestBadSpec(t *testing.T) {
	t.Parallel()
	spec, dir := workspace(t, "file", "")
	must(t, os.Symlink("/usr", dir+"/link"))
	with := func(source, target string) Spec {
		return Spec{Mounts: []Mount{spec.Mounts[0], {Source: source, Target: target}}}
	}
	refused(t, with(dir+"/missing", "/in"), "no such file")
	refused(t, with("", "/in"), "empty")
	refused(t, with(dir, "in"), "not an absolute path")
	refused(t, with(dir, "/tmp/../proc/1"), "fence's own /proc")
	refused(t, with(dir, "/app/file"), "a folder is needed")
	refused(t, with(dir+"/file", "/tmp"), "a file is needed")
	refused(t, with(dir, "/app/link/bin"), "link inside a writable folder")
	refused(t, Spec{Dir: "app"}, "not an absolute path")
}

func TestMergedAndSplitUsr(t *testing.T) {
	root := folder(t, "usr/bin/sh", "", "lib/libc", "", "opt/x", "")
	must(t, os.Symlink("usr/bin", root+"/bin"))
	want := []firstprocess.Node{
		{Kind: firstprocess.Bind, Path: "/usr", Source: root + "/usr"},
		{Kind: firstprocess.Link, Path: "/bin", Source: "usr/bin"},
		{Kind: firstprocess.Bind, Path: "/lib", Source: root + "/lib"},
	}
	if diff := cmp.Diff(want, systemNodes(root)); diff != "" {
		t.Error(diff)
	}
}
