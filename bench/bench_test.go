package bench

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/abi"
)

// transcript returns an event of n messages of 470 bytes each. The last one holds the word that the guest looks for.
func transcript(n int) *abi.Event {
	text := strings.Repeat("The tests ran and most of them passed quickly. ", 10)
	e := &abi.Event{Hook: abi.HookBeforeModel, Turn: 7, Conversation: abi.MainConversation, Left: &abi.Budget{}, BeforeModel: &abi.BeforeModel{}}
	for i := range n {
		if i == n-1 {
			text = text[:460] + "Traceback."
		}
		e.BeforeModel.Messages = append(e.BeforeModel.Messages, abi.Message{Role: abi.RoleUser + abi.Role(i%2), Text: text})
	}
	return e
}

var small, large = transcript(2), transcript(214)

func (p plugin) fire(b *testing.B, e *abi.Event) {
	if d := p.call(e); len(d.Notes) != 1 || int(d.BeforeModel.Edits[0].To) != len(e.BeforeModel.Messages) {
		b.Fatalf("the guest decided %+v", d)
	}
}

// means runs the jobs in turns of 20 ms, so that all see the same load on the machine, and returns their mean times in
// microseconds. No run is dropped, so the garbage collection of both guest and host counts.
func means(b *testing.B, jobs ...func()) []float64 {
	spent, runs := make([]float64, len(jobs)), make([]float64, len(jobs))
	for b.Loop() {
		for i, job := range jobs {
			started := time.Now()
			for time.Since(started) < 20*time.Millisecond {
				job()
				runs[i]++
			}
			spent[i] += float64(time.Since(started).Nanoseconds()) / 1000
		}
	}
	for i := range spent {
		spent[i] /= runs[i]
	}
	return spent
}

func report(b *testing.B, unit string, ours, theirs float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "ours-"+unit)
	b.ReportMetric(theirs, "extism-"+unit)
	b.ReportMetric(theirs/ours, "×better")
}

func BenchmarkHosts(b *testing.B) {
	ours, theirs := loadOurs(b), loadExtism(b)
	for _, e := range []*abi.Event{small, large} {
		b.Run(fmt.Sprintf("call of %d KB", (len(e.Append(nil))+500)/1000), func(b *testing.B) {
			var jobs []func()
			for _, p := range []plugin{ours(), theirs(), unmetered(b)} {
				defer p.close()
				jobs = append(jobs, func() { p.fire(b, e) })
			}
			t := means(b, jobs...)
			report(b, "µs", t[0], t[1])
			b.ReportMetric(t[0]/t[2], "×unmetered")
		})
	}
	b.Run("fresh instance", func(b *testing.B) {
		once := func(start loaded) func() {
			return func() {
				p := start()
				p.fire(b, small)
				p.close()
			}
		}
		t := means(b, once(ours), once(theirs))
		report(b, "µs", t[0], t[1])
	})
	b.Run("memory after one call", func(b *testing.B) {
		memory(b, ours, theirs, small, 1)
	})
	b.Run("memory after twenty large calls", func(b *testing.B) {
		memory(b, ours, theirs, large, 20)
	})
}

func memory(b *testing.B, ours, theirs loaded, e *abi.Event, calls int) {
	var a, z float64
	for b.Loop() {
		a, z = memoryEach(b, ours, e, calls), memoryEach(b, theirs, e, calls)
	}
	report(b, "KB", a, z)
}

func memoryEach(b *testing.B, start loaded, e *abi.Event, calls int) float64 {
	const instances = 100
	before := proportionalKB()
	for range instances {
		p := start()
		defer p.close()
		for range calls {
			p.fire(b, e)
		}
	}
	return (proportionalKB() - before) / instances
}

// proportionalKB is this process's memory, with each shared page counted once.
func proportionalKB() (kb float64) {
	debug.FreeOSMemory()
	debug.FreeOSMemory() // The second collection frees what finalizers released after the first.
	_, rest, _ := strings.Cut(string(must(os.ReadFile("/proc/self/smaps_rollup"))), "Pss:")
	must(fmt.Sscan(rest, &kb))
	return kb
}
