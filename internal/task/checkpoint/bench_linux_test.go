package checkpoint

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
)

func manyFiles(b *testing.B, count int) *rootfs.RootFS {
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("package%d/module%d/file%d.py", i/200, i/10, i))
	}
	return onHost(b, names...)
}

// BenchmarkRecording records episodes of 50 commands, of which every fifth edits a file. It reports the time for recording alone, and
// as a share of the time for the rest: the workspace, the fence, the commands and the change set.
func BenchmarkRecording(b *testing.B) {
	for _, count := range []int{2000, 100_000} {
		b.Run(fmt.Sprint(count, "-files"), func(b *testing.B) {
			s := setting{root: manyFiles(b, count)}
			var recording time.Duration
			taken := 0
			for b.Loop() {
				w := s.start(b, nil)
				must(w.copy.Verify(b.Context(), nil))
				recording += w.opening
				for i := range 50 {
					if i%5 == 4 {
						w.run(fmt.Sprintf("echo edit >>package0/module%d/file%d.py", i/10, i))
					} else {
						w.run("cat package0/module0/file0.py | head")
					}
					began := time.Now()
					w.fence.Programs()
					if _, err := w.recorder.Take(b.Context()); err == nil {
						taken++
					}
					recording += time.Since(began)
				}
				w.recorder.Close()
				w.capture()
				check(os.RemoveAll(w.copy.Dir()))
			}
			b.ReportMetric(recording.Seconds()*1000/float64(b.N), "recording-ms/op")
			b.ReportMetric(100*recording.Seconds()/(b.Elapsed()-recording).Seconds(), "%added")
			b.ReportMetric(float64(taken)/float64(b.N), "checkpoints/op")
		})
	}
}
