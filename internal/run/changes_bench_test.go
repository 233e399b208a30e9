//go:build tools

package run

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
	"github.com/cavesson-dev/cavesson/internal/task/image/imagetest"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// makeManyFiles makes 100,000 files of 1 KB, a hundred to a folder, and records how many microseconds that took.
const makeManyFiles = `began=${EPOCHREALTIME/./}; mkdir -p many/{0..999}; printf -v text %01000d 7
for d in many/*; do for f in {0..99}; do echo "$text" >$d/$f.js; done; done; echo $((${EPOCHREALTIME/./} - began)) >took`

// BenchmarkManyFiles takes turns between a whole trial whose agent makes 100,000 files, less the agent's own time, and `cp -a` of them.
func BenchmarkManyFiles(b *testing.B) {
	for _, place := range []string{"host", "image"} {
		b.Run(place, func(b *testing.B) {
			r, config := newRig(b, runfolder.Bare), ""
			r.Reps = 1e6
			if place == "image" {
				config = inImage(pushed(b, imagetest.Tiny(b)))
			}
			r.task("task", "work", passesIf("[ -s many/999/99.js ]"), "task.toml", config)
			r.plays("work", makeManyFiles)
			run := r.create()
			var ours, copying time.Duration
			for rep := 1; b.Loop(); rep++ {
				started := time.Now()
				if result := must(run.runTrial(b.Context(), cell{Rep: rep}, nil)); result.Status != trial.Graded || *result.Reward != 1 {
					b.Fatalf("got %+v", result)
				}
				ours += time.Since(started)
				stored := filepath.Join(r.Out, "trials", runfolder.Bare, "task", fmt.Sprint(rep), "changes")
				if place == "image" {
					stored += "/srv"
				}
				micros := must(strconv.Atoi(strings.TrimSpace(string(must(files.Read(stored+"/took", 100))))))
				ours -= time.Duration(micros) * time.Microsecond

				started = time.Now()
				must(0, exec.Command("cp", "-a", stored, b.TempDir()).Run())
				copying += time.Since(started)
			}
			b.ReportMetric(ours.Seconds()/float64(b.N), "trial-s")
			b.ReportMetric(copying.Seconds()/float64(b.N), "cp-s")
			b.ReportMetric(float64(ours)/float64(copying), "×cp")
		})
	}
}
