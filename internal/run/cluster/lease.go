package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// patience is how long a worker keeps a job without any coordinator, so that one which is restarted finds it.
const patience = 10 * time.Minute

var (
	errDropped = errors.New("the coordinator no longer wants it")
	ticketID   = regexp.MustCompile(`^[0-9A-Za-z]{1,64}$`)
)

// A lease is a worker's hold on a ticket.
type lease struct {
	*worker
	ctx        context.Context
	cancel     context.CancelCauseFunc
	ticket, id string
	timeout    time.Duration
	answered   atomic.Int64 // when, last
	unheeded   atomic.Int64 // since when a coordinator has been there that does not know the ticket; 0 if none

	mu      sync.Mutex
	spend   spend
	charged chan struct{}
}

// work sees a ticket through. It calls free once it needs its slot no longer.
func (w *worker) work(ctx context.Context, m jetstream.Msg, free func()) {
	defer free()
	l := &lease{worker: w, ticket: string(m.Data()), id: rand.Text(), charged: make(chan struct{}, 1)}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	defer l.cancel(nil)
	a, first, err := l.claim(m)
	if err != nil {
		if ctx.Err() != nil && ticketID.MatchString(l.ticket) { // the claim may have been granted
			l.handBack(ctx, err)
		}
		return
	}
	w.leases.Store(l, nil)
	defer w.leases.Delete(l)
	l.timeout = a.Timeout
	go l.keep()
	dir, err := os.MkdirTemp(w.dir, "")
	if err == nil {
		defer func() { _ = files.RemoveAll(dir) }() // what stays is removed with the whole scratch folder
		err = l.carryOut(dir, &download{lease: l, size: a.Size, chunk: first}, free)
	}
	if err != nil {
		l.handBack(ctx, err)
	}
}

// claim leaves a ticket in the queue only if its coordinator may yet want it.
func (l *lease) claim(m jetstream.Msg) (a answer, first []byte, err error) {
	for range 12 { // packing a large job takes a while
		if err = errDropped; ticketID.MatchString(l.ticket) {
			a, first, err = l.try(l.ctx, request{Op: opClaim}, nil)
		}
		if !errors.Is(err, context.DeadlineExceeded) {
			break
		}
		_ = m.InProgress() // at worst, another worker is told to drop it
	}
	if err == nil || errors.Is(err, errDropped) || errors.Is(err, nats.ErrNoResponders) {
		_ = m.Ack() // likewise
	} else {
		_ = m.Nak() // likewise
	}
	return a, first, err
}

func (l *lease) carryOut(dir string, input io.Reader, free func()) error {
	in, out, j := filepath.Join(dir, "in"), filepath.Join(dir, "out"), new(job)
	for _, folder := range []string{in, out} {
		if err := os.Mkdir(folder, 0o755); err != nil {
			return err
		}
	}
	if err := unpack(input, in, trusted); err != nil {
		return err
	}
	if err := readAbout(in, trusted.bytes, j); err != nil {
		return err
	}
	o, err := l.hand(l, j, in, out)
	if err = cmp.Or(context.Cause(l.ctx), err); err != nil {
		return err
	}
	if o.Error == "" || o.NoReward || l.spentOut(o) {
		l.failures.Store(0)
	} else {
		l.failures.Add(1)
		l.note("A trial ended in error: %s", o.Error)
	}
	file, err := os.Create(filepath.Join(dir, "outcome"))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pack(file, o, out, "."); err != nil {
		return err
	}
	return l.upload(file, free)
}

func (*lease) spentOut(o *outcome) bool { return o.Error == budget.ErrRunCost.Error() }

func (l *lease) handBack(ctx context.Context, err error) {
	r := request{Op: opLeave}
	if errors.As(err, new(unfit)) {
		l.leave()
		l.quit(err)
		r = request{Op: opFail, Reason: err.Error()}
	} else if ctx.Err() == nil && l.ctx.Err() == nil {
		l.failures.Add(1)
		l.note("Handing back a trial: %v", err)
		r = request{Op: opFail, Reason: err.Error()}
	}
	l.cancel(err)
	_, _, _ = l.try(context.WithoutCancel(ctx), r, nil) // otherwise its lease runs out
}

func (w *worker) drop(ticket string) {
	for l := range w.leases.Range {
		if l := l.(*lease); l.ticket == ticket {
			l.cancel(errDropped)
		}
	}
}

// try makes one request, with all that has been spent.
func (l *lease) try(ctx context.Context, r request, body []byte) (answer, []byte, error) {
	l.mu.Lock()
	r.Lease, r.Spend, r.Reason = l.id, new(l.spend), r.Reason[:min(len(r.Reason), 1000)]
	l.mu.Unlock()
	a, data, err := l.ask(ctx, l.conn, ticketSubject(l.ticket, l.Invite.Role, l.key), r, body)
	switch {
	case errors.As(err, new(unfit)):
		l.quit(err)
	case errors.Is(err, nats.ErrNoResponders) && since(&l.called) < l.timeout:
		l.unheeded.CompareAndSwap(0, stamp())
	case err != nil:
		l.unheeded.Store(0)
	case a.Drop:
		err = errDropped
		l.cancel(err)
	default:
		l.answered.Store(stamp())
		l.unheeded.Store(0)
		l.mu.Lock()
		defer l.mu.Unlock()
		if r.Spend.Paid.Tokens() > l.spend.Counted.Tokens() {
			l.spend.Counted = r.Spend.Paid
		}
	}
	return a, data, err
}

// call asks until it has an answer, or the lease is over.
func (l *lease) call(r request, body []byte) (answer, []byte, error) {
	for {
		a, data, err := l.try(l.ctx, r, body)
		if err == nil {
			return a, data, nil
		} else if !sleep(l.ctx, 250*time.Millisecond) {
			return a, nil, context.Cause(l.ctx)
		}
	}
}

// keep renews the lease, reports each charge at once, and ends a lease that nobody answers for.
func (l *lease) keep() {
	for wait := l.timeout / 6; ; {
		select {
		case <-time.After(wait):
		case <-l.charged:
		case <-l.ctx.Done():
			return
		}
		_, _, err := l.try(l.ctx, request{Op: opReport}, nil)
		if wait = l.timeout / 6; err != nil {
			wait = min(wait, 500*time.Millisecond)
		}
		if since(&l.answered) > patience || l.unheeded.Load() != 0 && since(&l.unheeded) > max(2*l.timeout, 3*grace) {
			l.cancel(errDropped)
		}
	}
}

// charge is a [budget.Limits.Journal].
func (l *lease) charge(usage, paid budget.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spend.Usage, l.spend.Paid = usage, paid
	select {
	case l.charged <- struct{}{}:
	default:
	}
}

// gate is a [budget.Limits.Gate]. While the coordinator is out of reach, nothing is spent.
func (l *lease) gate() error {
	a, _, err := l.call(request{Op: opReport}, nil)
	if a.Reached {
		return budget.ErrRunCost
	}
	return err
}

// A download reads a job's archive from its coordinator.
type download struct {
	*lease
	size, offset int64
	chunk        []byte
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.offset >= d.size {
		return 0, io.EOF
	} else if len(d.chunk) == 0 {
		_, d.chunk, err = d.call(request{Op: opRead, Offset: d.offset}, nil)
	}
	n = copy(p, d.chunk)
	d.chunk, d.offset = d.chunk[n:], d.offset+int64(n)
	return n, err
}

// upload goes on from wherever the coordinator is, which after a restart is the start. It calls free if it must wait.
func (l *lease) upload(file *os.File, free func()) error {
	size, err := file.Seek(0, io.SeekEnd)
	chunk := make([]byte, min(size, chunkBytes))
	for offset := int64(0); offset < size && err == nil; {
		n, unread := file.ReadAt(chunk, offset)
		if unread != nil && !errors.Is(unread, io.EOF) {
			return unread
		}
		r := request{Op: opWrite, Offset: offset, Last: offset+int64(n) == size}
		a, _, failed := l.try(l.ctx, r, chunk[:n])
		if failed != nil {
			free()
			a, _, err = l.call(r, chunk[:n])
		}
		offset = a.Size
	}
	return err
}

// fetch passes a supply to read. If it proves damaged, the coordinator stores it anew, for the ticket's next holder.
func (l *lease) fetch(name string, read func(io.Reader) error) error {
	o, err := l.find(name)
	if err != nil {
		return err
	} else if err = o.pass(func(r io.Reader) error { return read(expand(r)) }); err != nil {
		_, _, _ = l.call(request{Op: opNeed, Supply: name}, nil) // it fails only once the lease is over
	}
	return err
}

// find has the coordinator store what is missing.
func (l *lease) find(name string) (*object, error) {
	for asked := 0; ; {
		o, err := findObject(l.ctx, l.js, l.Invite.Role, name)
		switch {
		case err == nil:
			return o, nil
		case !errors.Is(err, errNoObject):
			sleep(l.ctx, 500*time.Millisecond)
		case asked == 2:
			return nil, fmt.Errorf("the coordinator could not store %s", name)
		default:
			_, _, err = l.call(request{Op: opNeed, Supply: name}, nil)
			asked++
		}
		if l.ctx.Err() != nil {
			return nil, errors.Join(context.Cause(l.ctx), err)
		}
	}
}
