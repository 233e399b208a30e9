package fence

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
)

func TestPidAndPolicy(t *testing.T) {
	t.Parallel()
	f := start(t, Spec{})
	outside(t, `grep ^NSpid: /proc/$1/status | awk '{print $NF}'`, fmt.Sprint(f.Pid())).prints(t, "1")
	outside(t, `grep -cE '^[UG]id:.*\b0\b' /proc/$1/status`, fmt.Sprint(f.Pid())).fails(t, "0")
	if p := f.Policy(); p.Backend != testBackend || len(p.Seccomp) != 64 || p.SpareUser != (os.Geteuid() == 0) {
		t.Errorf("got %+v", p)
	}
}

func TestDamagedDevice(t *testing.T) {
	must(t, checkDevices("/dev"))
	wrong := folder(t)
	must(t, os.Symlink("/dev/zero", wrong+"/null"))
	for _, dir := range []string{folder(t), folder(t, "null", "plain"), wrong} {
		if err := checkDevices(dir); err == nil || !strings.Contains(err.Error(), "null c 1 3") {
			t.Errorf("got %v", err)
		}
	}
}

// Landlock must cost ordinary programs nothing.
func TestOrdinaryWorkUnderLandlock(t *testing.T) {
	t.Parallel()
	spec, _ := workspace(t)
	spec.Self = true
	f := start(t, spec)
	inside(t, f, `mkdir a b && echo x >a/f && ln a/f b/g && ln -s f a/s && mkfifo a/p && : >a/f && echo sh >/proc/self/comm`).prints(t, "")
	roleInside(t, f, "role-serve", "/app/socket").prints(t, "own")
	if exit, err := f.Run(t.Context(), Command{Args: shell(`echo >/dev/stdout`)}); exit != 0 || err != nil {
		t.Errorf("writing to a nil stream by name gave %d and %v", exit, err)
	}
}

func serveAndDial(args []string) error {
	l, err := net.Listen("unix", args[0])
	if err != nil {
		return err
	}
	go greet(l, "own")
	return dial([]string{"unix", args[0]})
}
