//go:build peers && linux

package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// figures holds the samples of each measurement, by name.
type figures map[string][]float64

func (f figures) median(name string) float64 {
	return slices.Sorted(slices.Values(f[name]))[len(f[name])/2]
}

// A job is a measurement that runs third-party programs, and so is done with no network, a new home and none of our environment.
type job interface{ measure() (figures, error) }

// jobs maps the argv[0] of a copy of this binary to the job that it does. The job's fields arrive as JSON in argv[1].
var jobs = map[string]job{startupsName: new(startups), trialsName: new(trials)}

// offline runs j in a copy of this binary, in an empty network namespace, and adds the results to f.
func (f figures) offline(b *testing.B, name string, j job, env []string) {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{name, string(must(json.Marshal(j)))}, Env: env, Dir: b.TempDir(), Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET},
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	var more figures
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &more)
	}
	if err != nil {
		b.Fatal(err)
	}
	for name, samples := range more {
		f[name] = append(f[name], samples...)
	}
}

// init does the job if this process is such a copy. It must run here, locked to one thread, because capabilities belong to a
// thread.
func init() {
	j := jobs[os.Args[0]]
	if j == nil {
		return
	}
	must(j, json.Unmarshal([]byte(os.Args[1]), j))
	must(j, raiseLoopback())
	f, err := j.measure()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	must(f, json.NewEncoder(os.Stdout).Encode(f))
	os.Exit(0)
}

// raiseLoopback brings up loopback, for srt's proxies and the model server. It then drops the capability that this took, since
// bwrap refuses to inherit one.
func raiseLoopback() error {
	request, socket := must(unix.NewIfreq("lo")), must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
}

func buildCavesson(b *testing.B) string {
	path := filepath.Join(b.TempDir(), "cavesson")
	prepare(b, "go", "-C", "..", "build", "-o", path, "./cmd/cavesson")
	return path
}

func prepare(b *testing.B, argv ...string) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
}

func installed(b *testing.B, name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		b.Fatalf("%v; `make bench` installs it", err)
	}
	return path
}
