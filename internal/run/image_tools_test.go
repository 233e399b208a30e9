//go:build tools

package run

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent"
	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// repository serves one package, which adds a user and gives it a file, as many real ones do.
func repository(t *testing.T) (host string) {
	const control = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: Cavesson\nDescription: greets\n"
	dir := t.TempDir()
	must(0, files.Tree{
		"greet/DEBIAN/control": []byte(control), "greet/usr/bin/greet": []byte("#!/bin/sh\necho hello\n"),
		"greet/DEBIAN/postinst": []byte("#!/bin/sh -e\nuseradd --system greeter\ninstall -d -o greeter /var/lib/greet\n"),
	}.Write(dir))
	build := exec.Command("sh", "-c", "chmod -R 755 greet && dpkg-deb --root-owner-group --build greet greet.deb")
	build.Dir = dir
	if build.Run() != nil {
		t.Fatal("this test needs dpkg-deb; install dpkg")
	}
	deb := filepath.Join(dir, "greet.deb")
	index := fmt.Sprintf("%sFilename: ./greet.deb\nSize: %d\nSHA256: %s\n", control, must(os.Stat(deb)).Size(), strings.TrimPrefix(must(digest.File(deb)), "sha256:"))
	must(0, os.WriteFile(filepath.Join(dir, "Packages"), []byte(index), 0o644))
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

func TestDebianInstallsAPackage(t *testing.T) {
	t.Parallel()
	ref, host := pushed(t, imagetest.Debian(t)), repository(t)
	for _, allowed := range []bool{true, false} {
		r := newRig(t, runfolder.Bare)
		if allowed {
			r.Sandboxes.Agent.Hosts = must(egress.Parse([]string{host}))
		}
		r.task("task", "Work on installing greet.", passesIf(`[ "$(greet)" = hello ] && id greeter && dpkg -s greet | grep -q "ok installed"`), "task.toml", inImage(ref))
		r.plays("Work", "echo 'deb [trusted=yes] http://"+host+" ./' > /etc/apt/sources.list; apt-get -o Acquire::Retries=0 update; apt-get install -y greet")
		r.run()
		r.expect(runfolder.Bare, "task", trial.Graded, map[bool]float64{true: 1}[allowed], "")
		if t.Failed() {
			t.Fatal(r.requests[len(r.requests)-1])
		}
	}
}

func TestRealAgentsWorkInAnImage(t *testing.T) {
	t.Parallel()
	ref := pushed(t, imagetest.Debian(t))
	agenttest.Each(t, func(t *testing.T, a agent.Agent) {
		r := newRig(t, puppet)
		r.use(a)
		r.task("task", "Work.", passesIf(`[ "$(cat /opt/made)" = "0 /root" ]`), "task.toml", inImage(ref))
		r.task("user", "Toil.", passesIf(`[ "$(stat -c %U /tmp/made)" = nobody ]`), "task.toml", inImage(ref)+"[agent]\nuser = 'nobody'\n")
		r.plays("Toil", "touch /tmp/made") // This comes first, since an agent's own prompt may hold the word Work.
		r.plays("Work", `echo "$(id -u) $HOME" > /opt/made`)
		r.run()
		if r.expect("puppet", "user", trial.Graded, 1, "").AgentFailed {
			t.Error("the agent failed as nobody")
		}
		if r.expect("puppet", "task", trial.Graded, 1, "").AgentFailed || files.Exists(filepath.Join(r.Out, "trials/puppet/task/1/changes/root")) {
			t.Errorf("the agent failed, or left files of its own: %s", r.file("puppet", "task", "changes.json"))
		}
	})
}

// BenchmarkImageTrial takes turns between a trial on the host's folders and the same one in an image. In the image with
// users, the agent is not root.
func BenchmarkImageTrial(b *testing.B) {
	for name, tar := range map[string]string{"tiny": imagetest.Tiny(b), "debian": imagetest.Debian(b), "users": imagetest.DebianWithUsers(b)} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b, runfolder.Bare)
			r.Reps = 1e6
			r.task("host", "work", wantsDone)
			settings := inImage(pushed(b, tar))
			if name == "users" {
				settings += "workdir = '/var/lib/postgresql'\n[agent]\nuser = 'postgres'\n"
			}
			r.task("image", "work", wantsDone, "task.toml", settings)
			r.plays("work", ": > done")
			run, took := r.create(), [2]time.Duration{}
			for rep := 1; b.Loop(); rep++ {
				for i := range took {
					started := time.Now()
					if result := must(run.runTrial(b.Context(), cell{Task: i, Rep: rep}, nil)); result.Status != trial.Graded || *result.Reward != 1 {
						b.Fatalf("got %+v", result)
					}
					took[i] += time.Since(started)
				}
			}
			b.ReportMetric(took[0].Seconds()*1000/float64(b.N), "host-ms")
			b.ReportMetric((took[1]-took[0]).Seconds()*1000/float64(b.N), "more-ms")
		})
	}
}
