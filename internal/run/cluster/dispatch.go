package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// maxLosses keeps a trial that brings its workers down from going through them all.
const maxLosses = 5

// A ticket is one job on its way through the cluster. One goroutine serves it, and takes an outcome only from the lease
// that holds it, and only once.
type ticket struct {
	c    *Coordinator
	id   string
	role Role
	job  *job
	// changes is the folder of a change set that goes with the job, or "".
	changes  string
	supplies map[string]supply
	group    *group // may be nil
	// preferred names the worker that is to have a ticket with no group, as long as it is there.
	preferred string
	tally     tally
	// started is called at each claim, and can refuse it for good.
	started func() error
	// accept checks an outcome that has been unpacked within bounds, and takes it in.
	bounds bounds
	accept func(dir, worker string) error
	// notBefore gives a worker that has been at it since before a restart the time to say so.
	notBefore time.Time

	dir      string
	input    *os.File
	holder   *holder
	losses   int
	postedTo string
	postedAt time.Time
}

type holder struct {
	*member
	worker, lease string
	heard         time.Time
	output        *os.File
	received      int64
}

// errDone ends a ticket's loop.
var errDone = errors.New("done")

// serve returns once an outcome has been accepted.
func (t *ticket) serve(ctx context.Context) (err error) {
	inbox := make(chan *nats.Msg, 16)
	sub, err := t.c.conn.ChanSubscribe(ticketSubject(t.id, t.role, "*"), inbox)
	if err != nil {
		return err
	}
	defer t.close(sub)
	for tick := time.Tick(min(t.c.Timeout/6, time.Second)); err == nil; {
		var changed, amiss <-chan struct{}
		if t.holder == nil {
			changed, amiss = t.post()
		}
		select {
		case m := <-inbox:
			err = t.handle(m)
		case <-tick:
			if t.holder != nil && len(inbox) == 0 && awake.Since(t.holder.heard) > t.c.Timeout {
				err = t.lose(t.holder.Name + " fell silent")
			} else if t.holder == nil && t.tally.account.Reached() {
				err = budget.ErrRunCost
			}
		case <-changed:
		case <-amiss:
			t.postedTo = ""
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if errors.Is(err, errDone) {
		return nil
	} else if t.holder != nil {
		_ = t.c.conn.Publish(dropSubject(t.holder.worker), []byte(t.id)) // otherwise it finds out later
	}
	return err
}

// post puts the ticket into the queue where it belongs, unless it is there. The channels say when to look again.
func (t *ticket) post() (changed, amiss <-chan struct{}) {
	t.c.mu.Lock()
	amiss = t.c.amiss
	t.c.mu.Unlock()
	if awake.Now().Before(t.notBefore) {
		return nil, amiss
	}
	consumer, changed := t.route()
	if consumer != "" && (consumer != t.postedTo || time.Since(t.postedAt) > ticketLife) {
		ctx, cancel := context.WithTimeout(t.c.ctx, 5*time.Second)
		defer cancel()
		if _, err := t.c.js.Publish(ctx, queueSubject(consumer), []byte(t.id)); err == nil {
			t.postedTo, t.postedAt = consumer, time.Now()
		}
	}
	return changed, amiss
}

// take gives the ticket to a worker, if that may have it. One that is already at it may, wherever its group has gone.
func (t *ticket) take(worker string, r *request) (taken bool, err error) {
	t.c.mu.Lock()
	m, g := t.c.member(t.role, worker, r.Name), t.group
	if m == nil || m.barred != "" || r.Op == opClaim && g != nil && g.worker != worker && g.scout != t {
		t.c.mu.Unlock()
		return false, nil
	}
	if m.Busy, m.heard = m.Busy+1, awake.Now(); g != nil && g.worker == "" {
		g.settle(worker)
	}
	t.c.mu.Unlock()
	t.holder, t.postedTo = &holder{member: m, worker: worker, lease: r.Lease}, ""
	if err = t.started(); err == nil && t.dir == "" {
		t.dir, err = t.c.scratch.Make()
	}
	return true, err
}

func (t *ticket) release(done bool) {
	if h := t.holder; h != nil {
		if h.output != nil {
			_ = h.output.Close()
		}
		t.c.mu.Lock()
		defer t.c.mu.Unlock()
		if t.holder, h.Busy = nil, h.Busy-1; done {
			h.Done++
		}
	}
}

func (t *ticket) lose(why string) error {
	t.c.mu.Lock()
	if g := t.group; g != nil && g.worker == t.holder.worker {
		g.settle("")
	}
	t.c.mu.Unlock()
	t.release(false)
	t.preferred = ""
	if t.losses++; t.losses == maxLosses {
		return fmt.Errorf("it was lost on the cluster %d times; the last: %.500s", maxLosses, why)
	}
	return nil
}

func (t *ticket) close(sub *nats.Subscription) {
	_ = sub.Unsubscribe() // it fails only once the connection is closed
	if t.release(false); t.group != nil {
		t.leaveGroup()
	}
	if t.input != nil {
		_ = t.input.Close()
	}
	if t.dir != "" {
		_ = files.RemoveAll(t.dir) // what stays is removed with the whole scratch folder
	}
}

// A breach is something that no honest worker sends.
type breach struct{ error }

func breached(format string, args ...any) error { return breach{fmt.Errorf(format, args...)} }

// handle answers one request. An error ends the ticket.
func (t *ticket) handle(m *nats.Msg) error {
	var r request
	worker, ok := sender(m)
	if !ok || !strings.HasPrefix(m.Reply, inboxOf(worker)+".") || decode(m, &r) != nil {
		return nil
	}
	reply := func(a answer, body []byte) { t.c.respond(m, inboxOf(worker), a, body) }
	a, body, err := t.answer(worker, &r, m.Data, reply)
	if b, ok := errors.AsType[breach](err); ok {
		a.Refused, err = "the coordinator refuses what this worker sent: "+b.Error(), t.bar(b)
	} else if err != nil && !errors.Is(err, errDone) {
		a.Drop = true
	}
	if t.holder != nil && t.holder.worker == worker && !a.Drop {
		t.holder.heard = awake.Now() // only now, since the answer may have taken a while
	}
	if r.Op != opNeed || a != (answer{}) {
		reply(a, body)
	}
	return err
}

func (t *ticket) answer(worker string, r *request, data []byte, later func(answer, []byte)) (a answer, body []byte, err error) {
	if a.Refused = t.c.refusal(r); a.Refused != "" {
		return a, nil, nil
	}
	if t.holder == nil && r.Op != opLeave && r.Op != opFail {
		if _, err := t.take(worker, r); err != nil {
			return a, nil, err
		}
	}
	holds := t.holder != nil && t.holder.worker == worker && t.holder.lease == r.Lease
	if err := t.tally.add(worker+r.Lease, r.Spend, holds); !holds {
		return answer{Drop: true}, nil, nil
	} else if err != nil {
		return answer{Drop: true}, nil, err
	}
	switch r.Op {
	case opClaim, opRead:
		a.Timeout = t.c.Timeout
		a.Size, body, err = t.read(r.Offset)
	case opNeed:
		err = t.provide(r.Supply, later)
	case opReport:
		a.Reached = t.tally.account.Reached()
	case opWrite:
		a.Size, err = t.write(r, data)
	case opLeave:
		t.release(false)
	case opFail:
		t.c.note("The %s %s has handed back a trial: %s", t.role, t.holder.Name, r.Reason)
		err = t.lose(t.holder.Name + ": " + r.Reason)
	}
	return a, body, err
}

func (t *ticket) bar(b breach) error {
	h := t.holder
	t.c.mu.Lock()
	h.barred, h.Slots = b.Error(), 0
	t.c.mu.Unlock()
	t.c.note("The %s %s gets no more work: %v", t.role, h.Name, b)
	return t.lose(h.Name + ": " + b.Error())
}

// read packs the job when it is first asked for, so that tickets which wait take no disk.
func (t *ticket) read(offset int64) (size int64, chunk []byte, err error) {
	if t.input == nil {
		if t.input, err = os.Create(filepath.Join(t.dir, "job")); err == nil {
			err = packJob(t.input, t.job, t.changes)
		}
	}
	if err == nil {
		size, err = t.input.Seek(0, io.SeekEnd)
	}
	if err != nil {
		return 0, nil, err
	} else if offset < 0 || offset > size {
		return 0, nil, breached("it asked for a job's bytes from %d on, of %d", offset, size)
	}
	chunk = make([]byte, min(size-offset, chunkBytes))
	_, err = t.input.ReadAt(chunk, offset)
	return size, chunk, err
}

// write ignores a chunk that is out of place. Its answer says where to go on.
func (t *ticket) write(r *request, chunk []byte) (received int64, err error) {
	h := t.holder
	if r.Offset != h.received {
		return h.received, nil
	} else if h.received += int64(len(chunk)); h.received > t.bounds.bytes {
		return 0, breached("its outcome has more than %d bytes", t.bounds.bytes)
	}
	if h.output == nil {
		h.output, err = os.Create(filepath.Join(t.dir, "outcome"))
	}
	if err == nil {
		_, err = h.output.Write(chunk)
	}
	if err != nil || !r.Last {
		return h.received, err
	}
	dir := filepath.Join(t.dir, "unpacked")
	if err := files.RemoveAll(dir); err != nil {
		return 0, err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return 0, err
	}
	if err = unpack(io.NewSectionReader(h.output, 0, h.received), dir, t.bounds); err == nil {
		err = t.accept(dir, h.Name)
	}
	if err != nil {
		return 0, cmp.Or(t.c.scratch.Full(), err)
	}
	t.release(true)
	return h.received, errDone
}
