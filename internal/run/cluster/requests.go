package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/files"
)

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
