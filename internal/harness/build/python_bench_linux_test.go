//go:build tools

package build

import (
	"context"
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
)

var sampleEffects = host.Effects{abi.EffectExec: func(context.Context, *abi.EffectCall) (*abi.EffectReply, error) {
	return &abi.EffectReply{Exec: &abi.ExecReply{Output: "main.go\n"}}, nil
}}

func testOutput(size int) string {
	const line = "ok   example.com/some/package  0.01s\n"
	return strings.Repeat(line, size/len(line)+1)[:size] + "\nFAIL last"
}

func sampleEvent(e abi.Event) *abi.Event {
	e.Turn, e.ElapsedMS, e.Seed, e.Conversation = 12, 45_000, 1<<63+7, abi.MainConversation
	e.Left = &abi.Budget{ModelCalls: 88, Tokens: 900_000, TimeMS: 500_000}
	return &e
}

func shellCall(command string) *abi.ToolCall {
	return &abi.ToolCall{ID: "call_1", Name: "bash", Kind: abi.ToolKindShell, Command: command, Arguments: fmt.Sprintf(`{"command":%q}`, command)}
}

var benchEvents = []struct {
	name  string
	event *abi.Event
}{
	{"1KB allowed", sampleEvent(abi.Event{Hook: abi.HookBeforeTool, BeforeTool: shellCall("echo " + testOutput(1000))})},
	{"1KB denied", sampleEvent(abi.Event{Hook: abi.HookBeforeTool, BeforeTool: shellCall("echo " + testOutput(1000) + "; rm -rf x")})},
	{"1KB regexp", sampleEvent(abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: shellCall("make"), Output: testOutput(1000)}})},
	{"100KB regexp", sampleEvent(abi.Event{Hook: abi.HookAfterTool, AfterTool: &abi.AfterTool{Call: shellCall("make"), Output: testOutput(100_000)}})},
	{"effect", sampleEvent(abi.Event{Hook: abi.HookStop, Stop: &abi.Stop{FinalText: "Done."}})},
}

func loadTwin(b *testing.B, file string) *Harness {
	h := must(testBuilder(b).Load(b.Context(), "testdata/twins/"+file))
	b.Cleanup(func() { _ = h.Close() })
	return h
}

// BenchmarkPythonHook gives the time of one hook call in Python, and in Go beside it.
func BenchmarkPythonHook(b *testing.B) {
	for _, e := range benchEvents {
		for _, file := range []string{"twin.go", "twin.py"} {
			b.Run(e.name+"/"+file, func(b *testing.B) {
				h := loadTwin(b, file)
				var instance *host.Instance
				var fuel int64
				for i := 0; b.Loop(); i++ {
					if i%20_000 == 0 { // the limits of an episode would end one instance; closing the module frees them all
						instance = must(h.Start(sampleEffects))
					}
					fuel = must(instance.Call(b.Context(), e.event)).Fuel
				}
				b.ReportMetric(float64(fuel), "fuel")
			})
		}
	}
}

// residentKiB returns one figure of this process's memory, after the garbage has been returned.
func residentKiB(field string) (kib float64) {
	debug.FreeOSMemory()
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/status"))), field+":")
	must(fmt.Sscan(rest, &kib))
	return kib
}

// BenchmarkPythonInstance gives the time and the memory of an instance that has answered 15 hooks: each sample event three times.
func BenchmarkPythonInstance(b *testing.B) {
	h := loadTwin(b, "twin.py")
	const held = 200
	for b.Loop() {
		before := residentKiB("RssAnon")
		var instances []*host.Instance
		for range held {
			instance := must(h.Start(sampleEffects))
			for i := range 15 {
				must(instance.Call(b.Context(), benchEvents[i%len(benchEvents)].event))
			}
			instances = append(instances, instance)
		}
		b.ReportMetric((residentKiB("RssAnon")-before)/held, "KiB/instance")
		for _, instance := range instances {
			_ = instance.Close()
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(held*b.N), "ns/op")
}

// editTwin writes a new candidate: twin.py with another text.
func editTwin(dir string) (path string) {
	path = filepath.Join(dir, "edited.py")
	source := strings.Replace(string(must(os.ReadFile("testdata/twins/twin.py"))), "Move files aside.", rand.Text(), 1)
	must(0, os.WriteFile(path, []byte(source), 0o644))
	return path
}

func bytesUnder(dir string) (size float64) {
	must(0, filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			size += float64(must(d.Info()).Size())
		}
		return err
	}))
	return size
}

// BenchmarkPythonCandidates loads 500 different harnesses in one process, and fires a hook of each. An evolution closes each in turn,
// and a run keeps them all.
func BenchmarkPythonCandidates(b *testing.B) {
	builder, dir := testBuilder(b), b.TempDir()
	loadTwin(b, "twin.py")
	resident := func() float64 { return residentKiB("RssAnon") + residentKiB("RssShmem") }
	for _, keep := range []bool{false, true} {
		b.Run(fmt.Sprint("kept=", keep), func(b *testing.B) {
			const candidates = 500
			memory, cached := resident(), bytesUnder(builder.CacheDir)
			for b.Loop() {
				for range candidates {
					h := must(builder.Load(b.Context(), editTwin(dir)))
					instance := must(h.Start(sampleEffects))
					must(instance.Call(b.Context(), benchEvents[1].event))
					_ = instance.Close()
					if keep {
						b.Cleanup(func() { _ = h.Close() })
					} else {
						_ = h.Close()
					}
				}
			}
			n := float64(candidates * b.N)
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/n, "ns/op")
			b.ReportMetric((resident()-memory)/n, "KiB/candidate")
			b.ReportMetric((bytesUnder(builder.CacheDir)-cached)/n, "cached-B/candidate")
		})
	}
}

// BenchmarkPythonEdit times `cavesson check` of an edited harness, in a new process. That includes all of its sample hooks.
func BenchmarkPythonEdit(b *testing.B) {
	dir := b.TempDir()
	binary := filepath.Join(dir, "cavesson")
	must(exec.Command("go", "build", "-o", binary, "../../../cmd/cavesson").Output())
	check := func() {
		cmd := exec.Command(binary, "check", editTwin(dir))
		cmd.Env = append(os.Environ(), "CAVESSON_CACHE_DIR="+testBuilder(b).CacheDir)
		must(cmd.Output())
	}
	check()
	for b.Loop() {
		check()
	}
}
