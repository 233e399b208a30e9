package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// maxOrphanTime is how long a worker keeps a job while no coordinator answers, so that a restarted one can take it over.
const maxOrphanTime = 10 * time.Minute

var (
	errDropped = errors.New("the coordinator no longer wants it")
	validJobID = text.LazyRegexp(`^[0-9A-Za-z]{1,64}$`)
)

// A lease is a worker's temporary ownership of one job. Its context ends when the job is over or is cancelled.
type lease struct {
	*worker
	ctx        context.Context
	cancel     context.CancelCauseFunc
	jobID, id  string
	timeout    time.Duration // how long the coordinator lets the worker be silent
	lastAnswer timestamp
	// unknownSince is when requests about this job began to find no listener although a coordinator is alive. It is otherwise unset.
	unknownSince timestamp

	mu         sync.Mutex
	spend      spend
	mustReport chan struct{} // wakes [lease.renew]
}

// work claims the job whose id is in m, runs it and returns its outcome. It calls freeSlot once another job may start.
func (w *worker) work(ctx context.Context, m jetstream.Msg, freeSlot func()) {
	defer freeSlot()
	l := &lease{worker: w, jobID: string(m.Data()), id: rand.Text(), mustReport: make(chan struct{}, 1)}
	if !validJobID().MatchString(l.jobID) { // a hostile worker can make the server put junk into the queue
		_ = m.Ack()
		return
	}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	defer l.cancel(nil)
	claimed, err := l.claim(m)
	if err != nil {
		if ctx.Err() != nil { // the worker stopped waiting, but the claim may have been granted
			l.giveBack(ctx, err)
		}
		return
	}
	w.leases.Store(l, nil)
	defer w.leases.Delete(l)
	l.timeout = claimed.Timeout
	go l.renew()
	dir := filepath.Join(w.dir, rand.Text())
	defer removeTemp(dir)
	if err := l.run(dir, claimed, freeSlot); err != nil {
		l.giveBack(ctx, err)
	}
}

// claim asks the coordinator for the job, and removes m from the queue unless the job may still need a worker.
// Errors from the queue are ignored: at worst m is delivered again, and that worker's claim is refused.
func (l *lease) claim(m jetstream.Msg) (a answer, err error) {
	for range 12 { // retry, since packing a large job can outlast several timeouts
		if a, err = l.try(l.ctx, request{Op: opClaim}); !errors.Is(err, context.DeadlineExceeded) {
			break
		}
		_ = m.InProgress()
	}
	if err == nil || errors.Is(err, errDropped) || errors.Is(err, nats.ErrNoResponders) {
		_ = m.Ack()
	} else {
		_ = m.Nak()
	}
	return a, err
}

// run downloads the job into dir, which it creates, runs the job, and uploads its outcome.
func (l *lease) run(dir string, claimed answer, freeSlot func()) error {
	inDir, outDir := filepath.Join(dir, "in"), filepath.Join(dir, "out")
	if err := errors.Join(os.MkdirAll(inDir, 0o755), os.MkdirAll(outDir, 0o755)); err != nil {
		return err
	}
	var j job
	download := func(w io.Writer) error { return l.download(w, claimed) }
	if err := pipe(download, func(r io.Reader) error { return unpackTrusted(decompress(r), inDir, &j) }); err != nil {
		return err
	}
	o, err := l.runJob(l, &j, inDir, outDir)
	if l.ctx.Err() != nil {
		return context.Cause(l.ctx)
	}
	if err != nil {
		return err
	}
	if o.Error == "" || o.NoReward || o.Error == budget.ErrRunCost.Error() { // none of these errors is this machine's fault
		l.failuresInARow.Store(0)
	} else {
		l.failuresInARow.Add(1)
		l.note("A trial ended in error: %s", o.Error)
	}
	file, err := packFile(dir, o, part{outDir, "."})
	if err != nil {
		return err
	}
	defer file.Close()
	return l.upload(file, freeSlot)
}

// download writes the job's archive to w. a is the answer to the claim, which holds the archive's size and its first chunk.
func (l *lease) download(w io.Writer, a answer) error {
	for offset, size := int64(0), a.Size; ; {
		n, err := w.Write(a.chunk)
		offset += int64(n)
		if err != nil || offset >= size {
			return err
		}
		if a, err = l.call(request{Op: opRead, Offset: offset}); err != nil {
			return err
		}
	}
}

// upload sends the outcome's archive in chunks. Each answer gives the next offset, which is 0 if the coordinator has restarted.
func (l *lease) upload(file *os.File, freeSlot func()) error {
	for offset := int64(0); ; {
		chunk, size, err := readChunk(file, offset)
		if err != nil || offset == size {
			return err
		}
		r := request{Op: opWrite, Offset: offset, Last: offset+int64(len(chunk)) == size, chunk: chunk}
		a, err := l.try(l.ctx, r)
		if err != nil {
			freeSlot() // take other coordinators' jobs while this coordinator is unreachable
			if a, err = l.call(r); err != nil {
				return err
			}
		}
		offset = a.Size
	}
}

// giveBack returns the job unfinished. That counts as a failure, unless the worker is stopping or the lease has already ended.
func (l *lease) giveBack(ctx context.Context, err error) {
	r := request{Op: opFail, Reason: err.Error()}
	switch {
	case errors.As(err, new(fatalError)):
		l.leave()
		l.quit(err)
	case ctx.Err() == nil && l.ctx.Err() == nil:
		l.failuresInARow.Add(1)
		l.note("Handing back a trial: %v", err)
	default:
		r = request{Op: opLeave}
	}
	r.Reason = r.Reason[:min(len(r.Reason), 1000)]
	l.cancel(err)
	_, _ = l.try(context.WithoutCancel(ctx), r) // on failure, the lease times out
}

// try sends one request about the job, together with the spend so far.
func (l *lease) try(ctx context.Context, r request) (answer, error) {
	l.mu.Lock()
	r.Lease, r.Spend = l.id, new(l.spend)
	l.mu.Unlock()
	a, err := l.ask(ctx, l.conn, jobSubject(l.jobID, l.Invite.Role, l.key), r)
	switch {
	case errors.As(err, new(fatalError)):
		l.quit(err)
	case errors.Is(err, nats.ErrNoResponders) && l.lastPing.within(l.timeout):
		l.unknownSince.CompareAndSwap(nil, new(awake.Now()))
	case err != nil:
		l.unknownSince.Store(nil)
	case a.Drop:
		err = errDropped
		l.cancel(err)
	default:
		l.lastAnswer.set()
		l.unknownSince.Store(nil)
		l.mu.Lock()
		defer l.mu.Unlock()
		if r.Spend.Paid.Tokens() > l.spend.Counted.Tokens() {
			l.spend.Counted = r.Spend.Paid
		}
	}
	return a, err
}

// call repeats a request to the coordinator until it is answered, or the lease is over.
func (l *lease) call(r request) (answer, error) {
	for {
		if a, err := l.try(l.ctx, r); err == nil {
			return a, nil
		}
		if !sleep(l.ctx, 250*time.Millisecond) {
			return answer{}, context.Cause(l.ctx)
		}
	}
}

// renew keeps the lease alive, and reports new spend to the coordinator at once. It cancels a job for which no coordinator answers.
func (l *lease) renew() {
	wait := l.timeout / 6
	for {
		select {
		case <-time.After(wait):
		case <-l.mustReport:
		case <-l.ctx.Done():
			return
		}
		wait = l.timeout / 6
		if _, err := l.try(l.ctx, request{Op: opReport}); err != nil {
			wait = min(wait, 500*time.Millisecond)
		}
		since := l.unknownSince.Load()
		unwanted := since != nil && awake.Since(*since) > max(2*l.timeout, 3*reconnectGrace)
		if unwanted || !l.lastAnswer.within(maxOrphanTime) {
			l.cancel(errDropped)
		}
	}
}

// charge implements [budget.Limits.Journal]. It records the episode's total spend, and has it reported.
func (l *lease) charge(usage, paid budget.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spend.Usage, l.spend.Paid = usage, paid
	l.reportSoon()
}

func (l *lease) reportSoon() {
	select {
	case l.mustReport <- struct{}{}:
	default:
	}
}

// gate asks the coordinator's permission for a model call. It blocks while the coordinator is unreachable, so no spend goes uncounted.
func (l *lease) gate() error {
	a, err := l.call(request{Op: opReport})
	if a.CostLimitReached {
		return budget.ErrRunCost
	}
	return err
}
