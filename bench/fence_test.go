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
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	offlineName   = "bench-offline" // the argv[0] of the copy of this binary that does the timing
	startupRounds = 40
)

// startups is the work of that copy.
type startups struct {
	Commands map[string][]string
	Env      []string
}

// BenchmarkFenceStart reports each sandbox's median time to run `true`. The peers are other people's programs, so all
// run with no network, a new home, and none of our environment.
func BenchmarkFenceStart(b *testing.B) {
	cavesson := filepath.Join(b.TempDir(), "cavesson")
	build := exec.Command("go", "-C", "..", "build", "-o", cavesson, "./cmd/cavesson")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	bwrap, srt := installed(b, "bwrap"), installed(b, "peer-srt")
	peers := filepath.Dir(filepath.Dir(srt))
	home := filepath.Join(peers, "home") // codex will not keep its helpers in the temporary folder
	if err := errors.Join(os.RemoveAll(home), os.MkdirAll(home+"/.codex", 0o700)); err != nil {
		b.Fatal(err)
	}
	defer os.RemoveAll(home)
	work := startups{
		Commands: map[string][]string{
			"cavesson": {cavesson, "fence", "--", "true"},
			"bwrap":    {bwrap, "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "true"},
			"codex":    {installed(b, "peer-codex"), "sandbox", "--", "true"},
			"srt":      {srt, "true"},
		},
		Env: []string{"HOME=" + home, "TMPDIR=" + b.TempDir(), "PATH=" + filepath.Dir(bwrap) + ":" + peers + "/helpers/bin:/usr/bin:/bin"},
	}
	times := map[string][]float64{}
	for b.Loop() {
		for name, more := range work.timeOffline(b) {
			times[name] = append(times[name], more...)
		}
	}
	reportStartups(b, times)
}

func installed(b *testing.B, name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		b.Fatalf("%v; `make bench` installs it", err)
	}
	return path
}

func reportStartups(b *testing.B, times map[string][]float64) {
	median := func(name string) float64 { return slices.Sorted(slices.Values(times[name]))[len(times[name])/2] }
	b.ReportMetric(0, "ns/op")
	for name := range times {
		b.ReportMetric(median(name), name+"-ms")
	}
	b.ReportMetric(median("cavesson")/median("bwrap"), "cavesson/bwrap")
	b.ReportMetric(median("codex")/median("cavesson"), "codex/cavesson")
	b.ReportMetric(median("srt")/median("cavesson"), "srt/cavesson")
}

// timeOffline has a copy of this binary time the commands, in an empty network namespace.
func (s startups) timeOffline(b *testing.B) (times map[string][]float64) {
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{offlineName, string(must(json.Marshal(s)))}, Env: s.Env, Dir: b.TempDir(), Stderr: os.Stderr,
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET},
	}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	output, err := cmd.Output()
	if err != nil {
		b.Fatal(err)
	}
	if err := json.Unmarshal(output, &times); err != nil {
		b.Fatal(err)
	}
	return times
}

// The copy works in init, which keeps to one thread: capabilities belong to a thread.
func init() {
	if os.Args[0] != offlineName {
		return
	}
	var s startups
	err := errors.Join(json.Unmarshal([]byte(os.Args[1]), &s), raiseLoopback())
	if err == nil {
		err = s.interleave()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// raiseLoopback is for srt's proxies. It then gives up the right to, since bwrap refuses to inherit a capability.
func raiseLoopback() error {
	request, socket := must(unix.NewIfreq("lo")), must(unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0))
	request.SetUint16(unix.IFF_UP)
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request), unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0))
}

// interleave prints the times in milliseconds. A map's order varies, so no command always follows the same one.
func (s startups) interleave() error {
	for name, argv := range s.Commands {
		// This warms the caches, and shows that the sandbox does run its command.
		last := len(argv) - 1
		output, err := exec.Command(argv[0], slices.Concat(argv[1:last], []string{"uname"})...).CombinedOutput()
		if err != nil || !strings.Contains(string(output), "Linux") {
			return fmt.Errorf("%s did not run its command (%v):\n%s", name, err, output)
		}
	}
	times := map[string][]float64{}
	for range startupRounds {
		for name, argv := range s.Commands {
			time.Sleep(20 * time.Millisecond) // the kernel is still taking the last one's namespaces apart
			started := time.Now()
			if err := exec.Command(argv[0], argv[1:]...).Run(); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			times[name] = append(times[name], time.Since(started).Seconds()*1000)
		}
	}
	return json.NewEncoder(os.Stdout).Encode(times)
}
