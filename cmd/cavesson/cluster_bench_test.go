//go:build linux

package main

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

// BenchmarkFourWorkers times a whole `run` on one worker and on four. The workers are all on this machine, and have started
// before the run does.
func BenchmarkFourWorkers(b *testing.B) {
	const slots, trials, answer = 4, 64, 5 * time.Second
	var took [5]time.Duration
	for b.Loop() {
		for _, workers := range []int{1, 4} {
			l := newLab(b)
			hub, line := l.builder("hub"), "cavesson run --harness %s --tasks tasks --model openai/m --invite invite.json --listen "+l.freeAddress()
			warmUp := hub.start(line+" --out warm-up", l.example("clip")).says("Copy invite.json")
			var all []*process
			for i := range workers {
				c := l.builder(fmt.Sprint("worker", i))
				model := c.provider(labScript)
				model.before.Store(new(func(int64) { time.Sleep(answer) }))
				all = append(all, c.worker(model, slots))
			}
			warmUp.exits(0)

			started := time.Now()
			hub.start(line+" --out run --reps %s", l.example("clip"), fmt.Sprint(trials/2)).exits(0)
			took[workers] += time.Since(started)
			for _, p := range all {
				p.signal(syscall.SIGINT)
			}
		}
	}
	b.ReportMetric(took[1].Seconds()/float64(b.N), "s/one")
	b.ReportMetric(took[4].Seconds()/float64(b.N), "s/four")
	b.ReportMetric(float64(took[1])/float64(took[4]), "speed-up")
}
