package evolve

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/host"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/evolve/evolution"
	"github.com/cavesson-dev/cavesson/internal/harness/harnesscheck"
)

// equalRig sets up candidates that each add different words to the prompt, so they share no reply. Its model earns a
// random reward from 0 to 1 whatever it is told. With no ties, even six test tasks can show a false gain.
func equalRig(b *testing.B, proposals int, seed uint64) *rig {
	var bodies []string
	for i := range proposals {
		bodies = append(bodies, fmt.Sprintf(`s.AppendSystem("Idea %d.")`, i))
	}
	r, noise := newRig(b, bodies...), rand.New(rand.NewPCG(seed, 0))
	tree := files.Tree{"splits.yaml": []byte("train: [a]\nvalidation: [b]\ntest: [c, d, e, f, g, h, i]")}
	for _, name := range strings.Split("abcdefghi", "") {
		tree[name+"/tests/test.sh"] = []byte("cp score /logs/verifier/reward.txt")
	}
	for name, data := range tree {
		must(0, os.WriteFile(filepath.Join(r.Tasks, name), data, 0o644))
	}
	r.Seed, r.Jobs = seed, 1 // With one job, the random rewards are drawn in a fixed order.
	r.worker.rules = func(string) []any {
		return []any{map[string]any{"replies": []any{map[string]any{"bash": fmt.Sprintf("echo %.6f > score", noise.Float64())}}}}
	}
	return r
}

// BenchmarkFalseGains runs whole evolutions of equal candidates.
func BenchmarkFalseGains(b *testing.B) {
	const evolutions, proposals = 100, 3
	for b.Loop() {
		var promoted, claimed atomic.Int64
		var group errgroup.Group
		group.SetLimit(runtime.GOMAXPROCS(0))
		for seed := range uint64(evolutions) {
			r := equalRig(b, proposals, seed)
			group.Go(func() error {
				s, err := r.try(b.Context())
				if err != nil {
					return err
				}
				if slices.ContainsFunc(s.Candidates, func(c *evolution.Candidate) bool { return c.Training == nil }) {
					return fmt.Errorf("a candidate in %s did not run", s.Out)
				}
				if s.Gain {
					claimed.Add(1)
				}
				promoted.Add(int64(min(s.Incumbent, 1)))
				return nil
			})
		}
		if err := group.Wait(); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(100*float64(promoted.Load())/evolutions, "%promoted")
		b.ReportMetric(100*float64(claimed.Load())/evolutions, "%claimed")
	}
}

// tiny returns a minimal module whose start hook does nothing. The number, which must be below 8192, makes its code unique.
func tiny(number int) []byte {
	sized := func(parts ...string) string {
		all := strings.Join(parts, "")
		return string(binary.AppendUvarint(nil, uint64(len(all)))) + all
	}
	manifest := string((&abi.Manifest{Hooks: []abi.Hook{abi.HookStart}}).Append(nil))
	return []byte("\x00asm\x01\x00\x00\x00" +
		"\x01" + sized("\x03", "\x60\x00\x00", "\x60\x01\x7f\x00", "\x60\x02\x7f\x7f\x00") + // types
		"\x02" + sized("\x01", sized(abi.Module), sized(abi.ImportWrite), "\x00\x02") + // imports
		"\x03" + sized("\x02\x00\x01") + // functions
		"\x05" + sized("\x01\x00\x01") + // memory
		"\x07" + sized("\x03", sized(abi.ExportMemory), "\x02\x00", sized(abi.ExportDescribe), "\x00\x01", sized(abi.ExportHook), "\x00\x02") +
		"\x0a" + sized("\x02", sized("\x00\x41\x00\x41", sized(manifest)[:1], "\x10\x00\x0b"), sized("\x00\x41", string([]byte{byte(number) | 0x80, byte(number >> 7)}), "\x1a\x0b")) + // code
		"\x0b" + sized("\x01\x00\x41\x00\x0b", sized(manifest))) // data
}

// addTiny adds a minimal module as a proposal that has been built.
func addTiny(b *testing.B, e *Evolution) {
	n := len(e.state.Candidates)
	c := &evolution.Candidate{Number: n, Parent: new(0), Origin: evolution.Proposed, Changes: []int{n}, Status: evolution.Racing}
	h := must(e.Builder.LoadModule(b.Context(), host.Config{Name: c.Label()}, tiny(c.Number)))
	must(harnesscheck.Run(b.Context(), h.Module))
	c.Digest = h.Digest()
	must(0, h.Close())
	// The source is only there for a proposer to start from.
	must(0, e.storeSource(n, files.Tree{"main.go": []byte(harness(fmt.Sprint("_ = ", n)))}))
	must(0, os.WriteFile(e.moduleFile(c.Number), h.Wasm, 0o644))
	must(0, e.update(func(s *evolution.State) { s.Candidates = append(s.Candidates, c) }))
}

func reportFootprint(b *testing.B, candidates int) {
	for range 3 { // wazero unmaps code in finalizers, which need several collections.
		debug.FreeOSMemory()
		time.Sleep(10 * time.Millisecond)
	}
	var size, pages int
	must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &size, &pages))
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	b.Logf("after %3d: %.1f MiB resident, %.1f MiB of heap, %d mappings, %d descriptors, %d goroutines", candidates,
		float64(pages*os.Getpagesize())/(1<<20), float64(stats.HeapAlloc)/(1<<20),
		strings.Count(string(must(os.ReadFile("/proc/self/maps"))), "\n"), len(must(os.ReadDir("/proc/self/fd"))), runtime.NumGoroutine())
}

// BenchmarkCandidates logs an evolution's memory, descriptors and goroutines as its candidates accumulate. One candidate
// in twenty is really proposed and built from Go.
func BenchmarkCandidates(b *testing.B) {
	const candidates, batch = 200, 20
	for b.Loop() {
		r := equalRig(b, candidates, 1)
		e := must(Open(b.Context(), r.Options))
		must(0, e.runSeed(b.Context()))
		for e.Iterations = batch; e.Iterations <= candidates; e.Iterations += batch {
			for range batch - 1 {
				addTiny(b, e)
			}
			must(0, e.search(b.Context()))
			r.worker.forget()
			r.proposer.forget()
			if e.Iterations == batch || e.Iterations%(2*batch) == 0 {
				reportFootprint(b, e.Iterations)
			}
		}
		digests := map[string]bool{}
		for _, c := range e.state.Candidates[1:] {
			if c.Training != nil && c.Training.Mean > 0 {
				digests[c.Digest] = true
			}
		}
		if err := e.Close(); err != nil || len(digests) < candidates {
			b.Fatalf("%d distinct modules earned a reward: %v", len(digests), err)
		}
	}
}

func (s *server) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = nil
}
