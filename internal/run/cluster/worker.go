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

// poll is how long a worker waits at the common queue, before it looks at its own again.
const poll = 400 * time.Millisecond

// WorkerConfig sets up a worker.
type WorkerConfig struct {
	Invite *Invite
	Name   string
	Slots  int
	// Note may be called from any goroutine.
	Note func(line string)

	version string // only tests set another
}

// A hand does a job, with its change set in the folder in, and leaves its files in out. An error hands the job back.
type hand func(l *lease, j *job, in, out string) (*outcome, error)

// unfit is a reason why a worker can serve no longer.
type unfit struct{ error }

type worker struct {
	WorkerConfig
	key  string // public
	dir  string
	hand hand
	conn *nats.Conn
	js   jetstream.JetStream
	quit context.CancelCauseFunc

	called, beaten atomic.Int64 // when a coordinator last called, and when we last answered
	failures       atomic.Int32 // in a row
	leaving        atomic.Bool
	leases         sync.Map // each *lease, as a key
}

func (w *worker) note(format string, args ...any) {
	if w.Note != nil {
		w.Note(text.EscapeLine(fmt.Sprintf(format, args...)))
	}
}

// serve takes tickets until ctx ends, and then hands back those that it holds. It outlasts any number of coordinators.
func serve(ctx context.Context, config WorkerConfig, dir string, h hand) error {
	w := &worker{WorkerConfig: config, dir: dir, hand: h}
	w.version = cmp.Or(w.version, version.String())
	ctx, w.quit = context.WithCancelCause(ctx)
	defer w.quit(nil)
	if err := w.join(ctx); err != nil {
		return err
	}
	defer w.conn.Close()
	w.note("Joined as the %s %s, with room for %d at a time.", w.Invite.Role, label(w.Name, w.key), w.Slots)
	var working sync.WaitGroup
	slots, queues := make(chan struct{}, w.Slots), map[string]jetstream.Consumer{}
	for w.await(ctx, slots) {
		free := sync.OnceFunc(func() { <-slots })
		if m := w.next(ctx, queues); m == nil {
			free()
		} else {
			working.Go(func() { w.work(ctx, m, free) })
		}
	}
	w.leave() // first, so that what it hands back goes to others
	working.Wait()
	_ = w.conn.FlushTimeout(time.Second) // otherwise the coordinator finds out by its silence
	return context.Cause(ctx)
}

func (w *worker) await(ctx context.Context, slots chan<- struct{}) bool {
	// One that fails quickly, as with a wrong key, must not drain the queue.
	if n := w.failures.Load(); n > 2 && !sleep(ctx, time.Second<<min(n-3, 5)) {
		return false
	}
	select {
	case slots <- struct{}{}:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func (w *worker) join(ctx context.Context) error {
	user := sure(nkeys.CreateUser())
	own := credential{Seed: string(sure(user.Seed()))}
	w.key = sure(user.PublicKey())
	for waited := false; ; waited = true {
		var err error
		if own.JWT == "" {
			own.JWT, err = w.apply(ctx)
		}
		if err == nil {
			err = w.connect(own)
		}
		switch {
		case err == nil || errors.As(err, new(unfit)):
			return err
		case errors.Is(err, nats.ErrAuthorization) || errors.As(err, new(*tls.CertificateVerificationError)) || errors.Is(err, nats.ErrSecureConnWanted):
			return fmt.Errorf("the server at %s is not that of this invite (%w); copy the coordinator's present one", strings.Join(w.Invite.URLs, ", "), err)
		case !waited:
			w.note("Waiting for a coordinator at %s (%v).", strings.Join(w.Invite.URLs, ", "), err)
		}
		if !sleep(ctx, 500*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
}

func (w *worker) apply(ctx context.Context) (jwt string, err error) {
	in := w.Invite
	conn, err := connect(in.URLs, in.credential, in.secure(), nats.CustomInboxPrefix(joinInbox(in.Role)), nats.NoReconnect())
	if err != nil {
		return "", err
	}
	defer conn.Close()
	a, _, err := w.ask(ctx, conn, joinSubject(in.Role), request{Key: w.key}, nil)
	return a.JWT, err
}

func (w *worker) connect(own credential) (err error) {
	w.conn, err = connect(w.Invite.URLs, own, w.Invite.secure(), nats.CustomInboxPrefix(inboxOf(w.key)),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { w.note("The server is away; waiting for it.") }),
		nats.ReconnectHandler(func(*nats.Conn) { w.note("The server is back."); w.beat() }),
		nats.ClosedHandler(func(c *nats.Conn) {
			w.quit(fmt.Errorf("the server no longer takes this worker (%v); join again with the coordinator's present invite", c.LastError()))
		}))
	if err != nil {
		return err
	}
	_, calls := w.conn.Subscribe(callSubject, func(*nats.Msg) {
		if w.called.Store(stamp()); since(&w.beaten) > 100*time.Millisecond {
			w.beat()
		}
	})
	_, drops := w.conn.Subscribe(dropSubject(w.key), func(m *nats.Msg) { w.drop(string(m.Data)) })
	w.js, err = jetstream.New(w.conn)
	w.beat()
	return cmp.Or(calls, drops, err)
}

// epoch lies so far back that a stamp which was never set counts as long ago.
var epoch = sync.OnceValue(func() time.Time { return awake.Now().Add(-24 * time.Hour) })

// stamp returns the waking time as a number, so that a suspended worker does not take its coordinator for gone.
func stamp() int64 { return int64(awake.Since(epoch())) }

func since(stamped *atomic.Int64) time.Duration { return time.Duration(stamp() - stamped.Load()) }

func (w *worker) leave() {
	w.leaving.Store(true)
	w.beat()
}

func (w *worker) beat() {
	slots := w.Slots
	if w.beaten.Store(stamp()); w.leaving.Load() {
		slots = 0
	}
	_ = w.conn.PublishMsg(newMessage(beatSubject(w.Invite.Role, w.key), request{Version: w.version, Name: w.Name, Slots: slots}, nil)) // the next call follows soon
}

// ask makes one request.
func (w *worker) ask(ctx context.Context, conn *nats.Conn, subject string, r request, body []byte) (a answer, data []byte, err error) {
	wait := 5 * time.Second
	if r.Op == opRead || r.Op == opWrite {
		wait = 30 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	r.Version, r.Name = w.version, w.Name
	m, err := conn.RequestMsgWithContext(ctx, newMessage(subject, r, body))
	if err != nil {
		return a, nil, err
	} else if err = decode(m, &a); a.Refused != "" {
		err = unfit{errors.New(text.EscapeLine(a.Refused))}
	}
	return a, m.Data, err
}

// next returns a ticket, or nil after a short wait. Those for this worker alone come first.
func (w *worker) next(ctx context.Context, queues map[string]jetstream.Consumer) jetstream.Msg {
	started, common := time.Now(), string(w.Invite.Role)
	for _, name := range []string{w.key, common} {
		if !w.conn.IsConnected() {
			continue
		}
		if queues[name] == nil {
			limited, cancel := context.WithTimeout(ctx, 2*time.Second)
			queues[name], _ = w.js.Consumer(limited, queue, name) // a coordinator has yet to make it
			if cancel(); queues[name] == nil {
				continue
			}
		}
		if m := fetch(queues[name], name == common); m != nil {
			return m
		}
	}
	sleep(ctx, poll-time.Since(started))
	return nil
}

func fetch(from jetstream.Consumer, wait bool) jetstream.Msg {
	var batch jetstream.MessageBatch
	var err error
	if wait {
		batch, err = from.Fetch(1, jetstream.FetchMaxWait(poll))
	} else {
		batch, err = from.FetchNoWait(1)
	}
	if err != nil {
		return nil
	}
	return <-batch.Messages()
}
