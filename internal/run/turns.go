package run

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/trial"
)

// This file decides when each trial of a batch runs. A trial that waits for another, whose episode it may share, gives up its turn
// meanwhile, so that --jobs trials are at work.

// A batch is the state of one call of [Run.runCells]. Only that call's goroutine uses it, apart from its channels.
type batch struct {
	*Run
	ctx  context.Context
	stop context.CancelCauseFunc
	done func(*trial.Result)

	ends    chan trialEnd
	pauses  chan struct{}
	wakes   chan chan bool   // a trial that has waited asks for a turn, and is told whether the run can go on
	recount <-chan time.Time // wakes the scheduler, since a worker that joins makes room for more trials

	underWay, running int         // the trials that have not ended, and those of them that have a turn
	woken             []chan bool // those that wait for one
	ranAll            bool
	err               error
}

type trialEnd struct {
	cell
	try     *try
	err     error
	sharing *trial.Sharing // nil if the trial shares nothing
}

// runCells runs the given trials that have no reward yet, in order and several at once. It reports whether it ran them all.
func (r *Run) runCells(ctx context.Context, cells iter.Seq[cell], done func(*trial.Result)) (ranAll bool, err error) {
	b := &batch{Run: r, done: done, ends: make(chan trialEnd), pauses: make(chan struct{}), wakes: make(chan chan bool), ranAll: true}
	b.ctx, b.stop = context.WithCancelCause(ctx)
	defer b.stop(nil)
	if r.plan.Executor != nil {
		b.recount = time.Tick(100 * time.Millisecond)
	}
	// For each task and repetition, this is closed once its first trial, and any that was left on a worker, has its place in the store.
	firstPlaced := map[cell]chan struct{}{}
	for c := range r.leftOnWorkersFirst(cells) {
		if _, counts := r.rewards[c]; counts {
			continue
		}
		for !b.hasRoom() {
			b.wait()
		}
		if !r.canGoOn(b.ctx) {
			b.ranAll = false
			break
		}
		b.underWay++
		b.running++
		place := cell{Task: c.Task, Rep: c.Rep}
		placed, after := make(chan struct{}), firstPlaced[place]
		if after == nil || r.leftOnWorkers[c] {
			firstPlaced[place] = placed
		}
		go b.run(c, after, sync.OnceFunc(func() { close(placed) }))
	}
	for b.underWay > 0 {
		b.wait()
	}
	return b.ranAll && b.ctx.Err() == nil, b.err
}

// leftOnWorkersFirst moves the trials that workers may still be running to the front. Each must be taken over before its worker gives
// up on it, and before a peer takes its place in the store and pays for the same episode again.
func (r *Run) leftOnWorkersFirst(cells iter.Seq[cell]) iter.Seq[cell] {
	return func(yield func(cell) bool) {
		for _, left := range []bool{true, false} {
			for c := range cells {
				if r.leftOnWorkers[c] == left && !yield(c) {
					return
				}
			}
		}
	}
}

// hasRoom reports whether another trial may have a turn. While a model is down, none does until the running ones have ended, since one
// of them may show that it is back.
func (b *batch) hasRoom() bool {
	return b.running < b.maxRunning() && (b.running == 0 || len(b.modelsDown) == 0)
}

// run runs one trial, once after is closed, if that is not nil.
func (b *batch) run(c cell, after <-chan struct{}, placed func()) {
	sharing := b.sharingOf(c, placed, b.idle)
	if sharing == nil {
		placed()
	} else if after != nil {
		<-after
	}
	try, err := b.runTrial(b.ctx, c, sharing)
	placed()
	b.ends <- trialEnd{c, try, err, sharing}
}

// idle is [trial.Sharing.Idle].
func (b *batch) idle(wait func()) (canGoOn bool) {
	b.pauses <- struct{}{}
	wait()
	answer := make(chan bool, 1)
	b.wakes <- answer
	return <-answer
}

// wait handles one message from a trial, and then gives any free turns to the trials that have waited.
func (b *batch) wait() {
	select {
	case end := <-b.ends:
		b.underWay--
		b.running--
		b.takeEnd(end)
		// Release the episode after takeEnd, so that those who wait are not let loose on a model that this trial has found to be down,
		// and before the next trial starts, which would otherwise wait for it and lose its turn to a later one.
		if end.sharing != nil {
			end.sharing.Release()
		}
	case <-b.pauses:
		b.running--
	case answer := <-b.wakes:
		b.woken = append(b.woken, answer)
	case <-b.recount:
	}
	for len(b.woken) > 0 && b.hasRoom() {
		b.running++
		b.woken[0] <- b.canGoOn(b.ctx)
		b.woken = b.woken[1:]
	}
}

func (b *batch) takeEnd(end trialEnd) {
	b.throttle.adjust(b.pace.Limited())
	switch {
	case end.try != nil:
		b.takeResult(end.cell, end.try)
		b.done(end.try.Result)
	case end.err == nil: // the trial never started
		b.ranAll = false
	case b.err == nil:
		b.err = end.err
		b.stop(end.err)
	}
}
