package fence

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFileOutside(t *testing.T) {
	t.Parallel()
	path := filepath.Join(folder(t, "secret", "canary"), "secret")
	spec, dir := workspace(t)
	must(t, os.Symlink(path, filepath.Join(dir, "link")))
	f := start(t, spec)

	outside(t, `cat "$1"`, path).prints(t, "canary")
	inside(t, f, `cat "$1"`, path).fails(t, "No such file")
	inside(t, f, `cat "/app/../../..$1"`, path).fails(t, "No such file")
	inside(t, f, `cat link`).fails(t, "No such file")
	inside(t, f, `cat "/proc/1/root$1"`, path).fails(t, "denied")
}

func TestEnvironment(t *testing.T) {
	t.Setenv("FENCE_TEST_KEY", "canary")
	const search = `cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/cmdline 2>/dev/null | grep -ac FENCE_TEST_KEY`
	f := start(t, Spec{})

	outside(t, search).prints(t, "1")
	inside(t, f, search).fails(t, "0")
	inside(t, f, `cat /proc/1/environ`).fails(t, "denied")
	run(t, f, Command{Args: []string{"env"}}).prints(t, strings.Join(Env(), "\n"))
}

func TestInheritedDescriptor(t *testing.T) {
	file, err := os.Open(filepath.Join(folder(t, "secret", "canary"), "secret"))
	must(t, err)
	defer closeFiles(file)
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD, 100) // without CLOEXEC
	must(t, err)
	defer closeFiles(os.NewFile(uintptr(fd), "leak"))
	spec, _ := workspace(t)
	spec.Gateway = true
	f := start(t, spec)

	outside(t, `cat "$1"`, descriptorPath(fd)).prints(t, "canary")
	inside(t, f, `ls /proc/$$/fd; true`).prints(t, "0\n1\n2")
	inside(t, f, `ls /proc/1/fd`).fails(t, "denied")
}

// greet answers each connection with a word until l is closed.
func greet(l net.Listener, word string) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, word)
		_ = conn.Close()
	}
}

func TestHostListener(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{Self: true})
	for network, address := range map[string]string{"tcp": "127.0.0.1:0", "unix": "@" + rand.Text()} {
		l, err := net.Listen(network, address)
		must(t, err)
		go greet(l, "canary")
		outcomeOf(t, roleCommand("role-dial", network, l.Addr().String())).prints(t, "canary")
		roleInside(t, f, "role-dial", network, l.Addr().String()).fails(t, "refused")
		must(t, l.Close())
	}
}

func TestOtherProcess(t *testing.T) {
	t.Parallel()
	other := exec.Command("sleep", "600")
	must(t, other.Start())
	defer func() { _, _ = other.Process.Kill(), other.Wait() }()
	const look = `grep -c sleep /proc/$1/comm`
	pid := fmt.Sprint(other.Process.Pid)

	outside(t, look, pid).prints(t, "1")
	inside(t, start(t, Spec{}), look, pid).fails(t, "")
}

func TestSiblingFence(t *testing.T) {
	t.Parallel()
	spec, _ := workspace(t)
	spec.Gateway, spec.Self = true, true
	one := start(t, spec)
	spec, _ = workspace(t)
	spec.Self = true
	two := start(t, spec)
	go greet(one.Listener(), "one")

	const places = "/app/x /tmp/x /var/tmp/x /dev/shm/x $HOME/x"
	inside(t, one, `for p in `+places+`; do echo >$p; done; sleep 600 & until grep -q sleep /proc/$!/comm; do :; done`).prints(t, "")
	const count = `{ ls ` + places + `; grep -l sleep /proc/[0-9]*/comm; } 2>/dev/null | wc -l`
	inside(t, one, count).prints(t, "6")
	inside(t, two, count).prints(t, "0")
	roleInside(t, one, "role-dial", "tcp", GatewayAddr).prints(t, "one")
	roleInside(t, two, "role-dial", "tcp", GatewayAddr).fails(t, "refused")
}

func TestNoPrivileges(t *testing.T) {
	t.Parallel()
	spec, dir := workspace(t)
	f := start(t, spec)
	inside(t, f, `id -u; id -un; touch x`).prints(t, "1000\nagent")
	inside(t, f, `grep -cE '^(Cap(Inh|Prm|Eff|Amb):.0+|NoNewPrivs:.1|Seccomp:.2)$' /proc/self/status`).prints(t, "6")
	bounding := "0{16}"
	if testBackend == Bwrap { // it drops only the capabilities that its build knows
		bounding = ".{7}0{9}"
	}
	inside(t, f, `grep -cE "^CapBnd:.$1\$" /proc/self/status`, bounding).prints(t, "1")
	inside(t, f, `cut -d' ' -f6 /proc/self/mountinfo | grep -v nosuid | wc -l`).prints(t, "0")
	outside(t, `find "$1" -user 0 -o -group 0`, dir).prints(t, "")
	if os.Geteuid() == 0 {
		inside(t, f, `id -G`).prints(t, "1000")
	}
}

func TestFirstProcessIgnoresSignals(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	inside(t, f, `sleep 600 & kill $!; wait $! 2>/dev/null; echo $?`).prints(t, "143")
	inside(t, f, `[ $PPID = 1 ] && for p in /proc/1/task/*; do for s in $(seq 64); do kill -$s ${p##*/}; done; done`).prints(t, "")
	inside(t, f, `echo alive`).prints(t, "alive")
}
