package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// maxLosses is how many times workers may lose or fail a job before it ends in error, so that one job cannot crash every worker.
const maxLosses = 5

// A dispatch is the coordinator's state for one job. Only the goroutine in [dispatch.run] changes it, so it takes an outcome
// only from the lease that holds the job, and only once.
type dispatch struct {
	c          *Coordinator
	id         string
	role       Role
	job        *job
	changesDir string                  // the folder of the change set to send with the job, or ""
	objects    map[string]objectWriter // the modules, layers and folders that the job's worker may request, by name
	source     *source                 // the stored episode to send with the job, or nil
	preferred  string                  // the [Member.Name] of the worker to give the job to, if it is still connected
	notBefore  time.Time               // the job is not enqueued before this, so that a worker from before a restart can report
	onClaim    func() error            // if set, called whenever a worker takes the job; an error ends the job
	limits     archiveLimits           // the limits on the archive that the worker sends back
	// accept validates a worker's outcome, whose files are in dir, and moves the files to the trial's folder.
	accept func(o *outcome, dir, worker string) error

	dir       string
	input     *os.File // the job's archive
	queuedFor string   // the consumer for which the job is in the queue, or ""
	queuedAt  time.Time
	holder    *holder // nil while no worker has the lease
	losses    int
	rejected  string // the worker and lease whose outcome was refused with no ban, and which must not get the job back
	spend     spendCounter
	accepted  *outcome
}

// A holder is the worker that has a job's lease.
type holder struct {
	*member
	worker, lease string
	renewed       time.Time // when the lease was last renewed, on the [awake] clock
	output        *os.File  // the outcome's archive, as far as it has been received
	received      int64
}

// run enqueues the job and answers workers' requests about it, until it has accepted an outcome or the job fails.
func (d *dispatch) run(ctx context.Context) (*outcome, error) {
	inbox := make(chan *nats.Msg, 16)
	sub, err := d.c.conn.ChanSubscribe(jobSubject(d.id, d.role, "*"), inbox)
	if err != nil {
		return nil, err
	}
	defer d.close(sub)
	tick := time.Tick(min(d.c.Timeout/6, time.Second))
	for err == nil && d.accepted == nil {
		var queueLost <-chan struct{}
		if d.holder == nil {
			queueLost = d.enqueue()
		}
		select {
		case m := <-inbox:
			err = d.handle(m)
		case <-tick:
			if d.holder != nil && len(inbox) == 0 && awake.Since(d.holder.renewed) > d.c.Timeout {
				err = d.lose(d.holder.Name + " fell silent")
			} else if d.holder == nil && d.spend.account.LimitReached() {
				err = budget.ErrRunCost
			}
		case <-queueLost:
			d.queuedFor = ""
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	if d.holder != nil {
		_ = d.c.conn.Publish(dropSubject(d.holder.worker), []byte(d.id)) // on failure, the worker finds out when nobody answers
	}
	return d.accepted, err
}

// enqueue puts the job's id into the queue for the right workers, unless it is there already. Call it again when queueLost closes.
func (d *dispatch) enqueue() (queueLost <-chan struct{}) {
	d.c.mu.Lock()
	queueLost = d.c.queueLost
	d.c.mu.Unlock()
	if awake.Now().Before(d.notBefore) {
		return queueLost
	}
	consumer := d.c.route(d)
	if consumer != d.queuedFor || time.Since(d.queuedAt) > queueMaxAge {
		ctx, cancel := context.WithTimeout(d.c.ctx, 5*time.Second)
		defer cancel()
		if _, err := d.c.js.Publish(ctx, queueSubject(consumer), []byte(d.id)); err == nil { // on failure, the next tick tries again
			d.queuedFor, d.queuedAt = consumer, time.Now()
		}
	}
	return queueLost
}

// handle replies to one of a worker's requests about the job. An error ends the job.
func (d *dispatch) handle(m *nats.Msg) error {
	r := request{chunk: m.Data}
	worker, ok := sender(m)
	if !ok || !repliesTo(m, inboxOf(worker)) || decode(m, &r) != nil {
		return nil
	}
	a, err := d.answer(worker, &r)
	if v, ok := errors.AsType[violation](err); ok && d.source != nil { // another worker made the source, and may be the one to blame
		d.c.note("A trial runs again without the episode that it followed, after the %s %s returned it: %v", d.role, d.holder.Name, v)
		d.dropSource()
		d.rejected = worker + r.Lease
		a.Drop, err = true, d.lose(d.holder.Name+": "+v.Error())
	} else if ok {
		a.Refused = "the coordinator refuses what this worker sent: " + v.Error()
		err = d.ban(v)
	} else if err != nil {
		a.Drop = true
	}
	if d.holder != nil && d.holder.worker == worker && !a.Drop {
		d.holder.renewed = awake.Now() // renew the lease after answering, which may have taken a long time
	}
	if r.Op != opNeed || a.Drop || a.Refused != "" {
		d.c.reply(m, a)
		return err
	}
	d.c.background.Go(func() { // storing an object can take minutes, during which the lease must still be renewed
		d.c.upload(d.role, r.Object, d.objects[r.Object])
		d.c.reply(m, a)
	})
	return nil
}

func (d *dispatch) answer(worker string, r *request) (a answer, err error) {
	if why := d.c.versionRefusal(r); why != "" {
		return answer{Refused: why}, nil
	}
	if d.holder == nil && r.Op != opLeave && r.Op != opFail && worker+r.Lease != d.rejected {
		if err := d.grantLease(worker, r); err != nil {
			return a, err
		}
	}
	holds := d.holder != nil && d.holder.worker == worker && d.holder.lease == r.Lease
	err = d.spend.add(worker+r.Lease, r.Spend, holds)
	if !holds {
		return answer{Drop: true}, nil
	}
	if err != nil {
		return answer{Drop: true}, err
	}
	switch r.Op {
	case opClaim, opRead:
		return d.readJob(r.Offset)
	case opNeed:
		if d.objects[r.Object] == nil {
			err = violationf("it asked for %.100q, which is no part of its job", r.Object)
		}
	case opReport:
		a.CostLimitReached = d.spend.account.LimitReached()
	case opWrite:
		a.Size, err = d.writeOutcome(r)
	case opLeave:
		d.release()
	case opFail:
		d.c.note("The %s %s has handed back a trial: %s", d.role, d.holder.Name, r.Reason)
		err = d.lose(d.holder.Name + ": " + r.Reason)
	}
	return a, err
}

// grantLease gives the job's lease to a worker, unless it is banned. After a restart, the worker may be running the job already.
func (d *dispatch) grantLease(worker string, r *request) (err error) {
	d.c.mu.Lock()
	m := d.c.admit(d.role, worker, r.Name)
	if m == nil {
		d.c.mu.Unlock()
		if r.Op == opClaim { // the worker has taken the job out of the queue
			d.queuedFor = ""
		}
		return nil
	}
	m.Busy++
	m.lastHeard = awake.Now()
	d.c.mu.Unlock()
	d.holder = &holder{member: m, worker: worker, lease: r.Lease}
	d.queuedFor = ""
	if d.spend.account.LimitReached() {
		return budget.ErrRunCost
	}
	if d.onClaim != nil {
		if err := d.onClaim(); err != nil {
			return err
		}
	}
	if d.dir == "" {
		d.dir, err = d.c.scratch.Make()
	}
	return err
}

// readJob returns a chunk of the job's archive. It packs the archive on first use, so that jobs in the queue take no disk space.
func (d *dispatch) readJob(offset int64) (a answer, err error) {
	if d.input == nil {
		if d.input, err = d.packInput(); err != nil {
			return a, err
		}
	}
	a.Timeout = d.c.Timeout
	a.chunk, a.Size, err = readChunk(d.input, offset)
	return a, err
}

// writeOutcome appends a worker's chunk to the outcome's archive, if its offset is the expected one. It returns the next offset.
func (d *dispatch) writeOutcome(r *request) (received int64, err error) {
	h := d.holder
	if r.Offset != h.received {
		return h.received, nil
	}
	h.received += int64(len(r.chunk))
	if h.received > d.limits.bytes {
		return 0, violationf("its outcome has more than %d bytes", d.limits.bytes)
	}
	if h.output == nil {
		if h.output, err = os.Create(filepath.Join(d.dir, "outcome")); err != nil {
			return 0, err
		}
	}
	if _, err := h.output.Write(r.chunk); err != nil || !r.Last {
		return h.received, err
	}
	dir, err := d.c.scratch.Make()
	if err != nil {
		return 0, err
	}
	defer removeTemp(dir) // deferred, so that the check for a full disk below still sees these files
	if err := d.acceptOutcome(dir); err != nil {
		if full := d.c.scratch.Full(); full != nil {
			return 0, full // the worker is not to blame
		}
		return 0, err
	}
	d.release()
	return h.received, nil
}

// acceptOutcome unpacks the worker's uploaded archive into dir, validates it, and sets d.accepted if it is valid.
func (d *dispatch) acceptOutcome(dir string) error {
	h, o := d.holder, new(outcome)
	if err := unpack(decompress(io.NewSectionReader(h.output, 0, h.received)), dir, d.limits); err != nil {
		return err
	}
	if err := takeAbout(dir, maxOutcomeBytes, o); err != nil {
		return violationf("its outcome cannot be read: %.200v", err)
	}
	if err := checkFileKinds(dir); err != nil {
		return err
	}
	if err := d.accept(o, dir, h.Name); err != nil {
		return err
	}
	d.accepted = o
	return nil
}

// ban takes the job from the worker that holds it, and gives that worker no more jobs.
func (d *dispatch) ban(v violation) error {
	d.c.mu.Lock()
	d.holder.banned, d.holder.Slots = true, 0
	d.c.mu.Unlock()
	d.c.note("The %s %s gets no more work: %v", d.role, d.holder.Name, v)
	return d.lose(d.holder.Name + ": " + v.Error())
}

// lose takes the job from its worker, so that any worker may claim it. It returns an error once that has happened maxLosses times.
func (d *dispatch) lose(why string) error {
	d.release()
	d.preferred = ""
	d.losses++
	if d.losses == maxLossesWithSource {
		d.dropSource()
	}
	if d.losses == maxLosses {
		return fmt.Errorf("it was lost on the cluster %d times; the last: %.500s", maxLosses, why)
	}
	return nil
}

func (d *dispatch) release() {
	if d.holder == nil {
		return
	}
	d.holder.output.Close() // Close is safe on a nil file
	d.c.mu.Lock()
	defer d.c.mu.Unlock()
	d.holder.Busy--
	if d.accepted != nil {
		d.holder.Done++
	}
	d.holder = nil
}

func (d *dispatch) close(sub *nats.Subscription) {
	_ = sub.Unsubscribe() // it fails only if the connection is closed
	d.release()
	d.input.Close() // Close is safe on a nil file
	removeTemp(d.dir)
}
