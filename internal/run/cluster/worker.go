package cluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/base/version"
)

// pollInterval is how long an idle worker waits on its role's queue, before it looks at its own queue again.
const pollInterval = 400 * time.Millisecond

// WorkerConfig sets up a worker.
type WorkerConfig struct {
	Invite *Invite
	Name   string
	Slots  int // how many jobs to run at once
	// Note, if set, is called from any goroutine with a line for the operator.
	Note func(line string)

	version string // overrides Cavesson's version, in tests
}

// A jobFunc runs one job. It reads any change set from inDir, and writes its files to outDir. After an error the job is given back.
type jobFunc func(l *lease, j *job, inDir, outDir string) (*outcome, error)

// A fatalError stops the whole worker, because no later job would fare better.
type fatalError struct{ error }

type worker struct {
	WorkerConfig
	key    string // the public key by which the server and the coordinators know this worker
	dir    string
	runJob jobFunc
	conn   *nats.Conn
	js     jetstream.JetStream
	quit   context.CancelCauseFunc

	lastPing, lastHeartbeat timestamp
	failuresInARow          atomic.Int32
	leaving                 atomic.Bool
	leases                  sync.Map // a set of *lease
}

// A timestamp is a time on the [awake] clock, so that a worker that was suspended does not conclude that its coordinator is gone.
type timestamp struct{ atomic.Pointer[time.Time] }

func (t *timestamp) set() { t.Store(new(awake.Now())) }

// within reports whether t has been set, and less than d ago.
func (t *timestamp) within(d time.Duration) bool {
	at := t.Load()
	return at != nil && awake.Since(*at) < d
}

func (w *worker) note(format string, args ...any) {
	if w.Note != nil {
		w.Note(text.EscapeLine(fmt.Sprintf(format, args...)))
	}
}

// serve joins the cluster, and runs the jobs of any number of coordinators until ctx ends. It then gives back those that it holds.
func serve(ctx context.Context, config WorkerConfig, dir string, runJob jobFunc) error {
	w := &worker{WorkerConfig: config, dir: dir, runJob: runJob}
	w.version = cmp.Or(w.version, version.String())
	ctx, w.quit = context.WithCancelCause(ctx)
	defer w.quit(nil)
	if err := w.join(ctx); err != nil {
		return err
	}
	defer w.conn.Close()
	w.note("Joined as the %s %s, with room for %d at a time.", w.Invite.Role, memberName(w.Name, w.key), w.Slots)
	var working sync.WaitGroup
	slots := make(chan struct{}, w.Slots)
	consumers := map[string]jetstream.Consumer{}
	for w.takeSlot(ctx, slots) {
		freeSlot := sync.OnceFunc(func() { <-slots })
		if m := w.poll(ctx, consumers); m == nil {
			freeSlot()
		} else {
			working.Go(func() { w.work(ctx, m, freeSlot) })
		}
	}
	w.leave() // announce the exit first, so that the jobs given back go to other workers
	working.Wait()
	_ = w.conn.FlushTimeout(time.Second) // on failure, the coordinator finds out from the worker's silence
	return context.Cause(ctx)
}

// join connects with a new key. It waits for as long as there is no server or no coordinator.
func (w *worker) join(ctx context.Context) error {
	user := must(nkeys.CreateUser())
	w.key = must(user.PublicKey())
	own := &credential{Seed: string(must(user.Seed()))}
	urls := strings.Join(w.Invite.URLs, ", ")
	for first := true; ; first = false {
		err := w.connect(ctx, own)
		switch {
		case err == nil || errors.As(err, new(fatalError)):
			return err
		case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrSecureConnWanted), errors.As(err, new(*tls.CertificateVerificationError)):
			return fmt.Errorf("the server at %s is not that of this invite (%w); copy the coordinator's present one", urls, err)
		case first:
			w.note("Waiting for a coordinator at %s (%v).", urls, err)
		}
		if !sleep(ctx, 500*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

// connect makes one attempt to connect as own. If own has no JWT yet, it first uses the invite to ask a coordinator for one.
func (w *worker) connect(ctx context.Context, own *credential) (err error) {
	in := w.Invite
	if own.JWT == "" {
		invited, err := in.connect(in.URLs, in.requireTLS, nats.CustomInboxPrefix(joinInbox(in.Role)), nats.NoReconnect())
		if err != nil {
			return err
		}
		a, err := w.ask(ctx, invited, joinSubject(in.Role), request{Key: w.key})
		invited.Close()
		if err != nil {
			return err
		}
		own.JWT = a.JWT
	}
	w.conn, err = own.connect(in.URLs, in.requireTLS, nats.CustomInboxPrefix(inboxOf(w.key)),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { w.note("The server is away; waiting for it.") }),
		nats.ReconnectHandler(func(*nats.Conn) {
			w.note("The server is back.")
			w.heartbeat()
			for l := range w.leases.Range { // before a restarted coordinator gives these jobs to others
				l.(*lease).reportSoon()
			}
		}),
		nats.ClosedHandler(func(c *nats.Conn) {
			w.quit(fmt.Errorf("the server no longer takes this worker (%v); join again with the coordinator's present invite", c.LastError()))
		}))
	if err != nil {
		return err
	}
	w.js = must(jetstream.New(w.conn)) // it fails only on a bad option
	_, pingErr := w.conn.Subscribe(pingSubject, w.onPing)
	_, dropErr := w.conn.Subscribe(dropSubject(w.key), w.onDrop)
	w.heartbeat()
	return errors.Join(pingErr, dropErr)
}

func (w *worker) onPing(*nats.Msg) {
	w.lastPing.set()
	if !w.lastHeartbeat.within(100 * time.Millisecond) { // one heartbeat answers the pings of all coordinators
		w.heartbeat()
	}
}

// onDrop cancels the job whose id is in m.
func (w *worker) onDrop(m *nats.Msg) {
	for key := range w.leases.Range {
		if l := key.(*lease); l.jobID == string(m.Data) {
			l.cancel(errDropped)
		}
	}
}

// leave tells the coordinators that this worker takes no more jobs.
func (w *worker) leave() {
	w.leaving.Store(true)
	w.heartbeat()
}

func (w *worker) heartbeat() {
	w.lastHeartbeat.set()
	r := request{Version: w.version, Name: w.Name}
	if !w.leaving.Load() {
		r.Slots = w.Slots
	}
	_ = w.conn.PublishMsg(newMessage(heartbeatSubject(w.Invite.Role, w.key), r, nil)) // on failure, the next ping follows soon
}

// ask sends one request, and waits a limited time for its answer. A refusal is a [fatalError].
func (w *worker) ask(ctx context.Context, conn *nats.Conn, subject string, r request) (a answer, err error) {
	wait := 5 * time.Second
	if r.Op == opRead || r.Op == opWrite {
		wait = 30 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	r.Version, r.Name = w.version, w.Name
	m, err := conn.RequestMsgWithContext(ctx, newMessage(subject, r, r.chunk))
	if err != nil {
		return a, err
	}
	a.chunk = m.Data
	err = decode(m, &a)
	if a.Refused != "" {
		return a, fatalError{errors.New(text.EscapeLine(a.Refused))}
	}
	return a, err
}

// takeSlot waits until the worker may take another job. It returns false once ctx has ended.
func (w *worker) takeSlot(ctx context.Context, slots chan<- struct{}) bool {
	// A worker whose jobs fail quickly, as with a wrong API key, backs off so that it does not drain the queue.
	if n := w.failuresInARow.Load(); n > 2 && !sleep(ctx, time.Second<<min(n-3, 5)) {
		return false
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// poll returns a message with a job's id, or nil after a short wait. Jobs for this worker alone come before those for its role.
func (w *worker) poll(ctx context.Context, consumers map[string]jetstream.Consumer) jetstream.Msg {
	started := time.Now()
	for _, name := range []string{w.key, string(w.Invite.Role)} {
		if consumers[name] == nil && w.conn.IsConnected() {
			limited, cancel := context.WithTimeout(ctx, 2*time.Second)
			consumers[name], _ = w.js.Consumer(limited, queueStream, name) // nil until a coordinator has created the consumer
			cancel()
		}
		if consumers[name] == nil || !w.conn.IsConnected() {
			continue
		}
		var batch jetstream.MessageBatch
		var err error
		if name == w.key {
			batch, err = consumers[name].FetchNoWait(1)
		} else {
			batch, err = consumers[name].Fetch(1, jetstream.FetchMaxWait(pollInterval))
		}
		if err != nil {
			continue
		}
		if m := <-batch.Messages(); m != nil {
			return m
		}
	}
	sleep(ctx, pollInterval-time.Since(started))
	return nil
}
