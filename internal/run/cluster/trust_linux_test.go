package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"
)

func TestNoOracleReachesAWorker(t *testing.T) {
	t.Parallel()
	const public, canary = "public-5d1e", "canary-7f3a"
	r := newRig(t).withGraders().open()
	r.Builder.CacheDir, r.CheckOracles = t.TempDir(), true
	r.task("a", "Work.", "echo "+canary+"; "+wantsDone, "solution/solve.sh", "echo "+canary+" > done", "environment/given", public,
		"task.toml", "[verifier.env]\nANSWER = '"+canary+"'\n[metadata]\nhint = '"+canary+"'\n")

	var mu sync.Mutex
	heard := map[string]string{} // by whose inbox it went to
	_, err := r.c.conn.Subscribe("_INBOX.>", func(m *nats.Msg) {
		plain, _ := io.ReadAll(decompress(bytes.NewReader(m.Data))) // it fails for a message that is not compressed
		mu.Lock()
		defer mu.Unlock()
		heard[strings.Split(m.Subject, ".")[1]] += fmt.Sprint(m.Header, string(m.Data), string(plain))
	})
	r.check(err)
	keys, stored := map[Role]string{}, map[Role]string{}
	for _, role := range roles {
		m := r.newRunner(string(role))
		r.joinWith(r.workerConfig(role, string(role)), func(l *lease, j *job, in, out string) (*outcome, error) {
			o, err := m.run(l, j, in, out)
			mu.Lock()
			defer mu.Unlock()
			keys[role] = l.key
			stored[role] += fmt.Sprint(filesIn(m.scratch.Path()), filesIn(l.dir))
			return o, err
		})
	}
	if got, _ := r.run(); *got["none/a/1"].Reward != 1 {
		t.Fatalf("got %+v", got["none/a/1"])
	}
	mu.Lock()
	defer mu.Unlock()
	for _, role := range roles {
		for what, text := range map[string]string{"received": heard[keys[role]], "stored": stored[role]} {
			hasPathOrKey := strings.Contains(text, r.Tasks) || strings.Contains(text, "-coordinator")
			if !strings.Contains(text, public) || strings.Contains(text, canary) != (role == RoleGrader) || hasPathOrKey {
				t.Errorf("the %s %s %q", role, what, text)
			}
		}
	}
}

// refused reports whether the server turns down what act does.
func refused(t *testing.T, conn *nats.Conn, act func() error) bool {
	t.Helper()
	before := conn.LastError()
	if err := errors.Join(act(), conn.Flush()); err != nil {
		t.Fatal(err)
	}
	return conn.LastError() != before && errors.Is(conn.LastError(), nats.ErrPermissionViolation) //nolint:errorlint // each refusal is a new value
}

func TestTheServerHoldsEachToItsRole(t *testing.T) {
	t.Parallel()
	r := newRig(t).withGraders().open()
	w, other, g := r.joinIdle(RoleWorker, "w"), r.joinIdle(RoleWorker, "other"), r.joinIdle(RoleGrader, "g")
	invited := must(w.Invite.connect(w.Invite.URLs, w.Invite.requireTLS))
	defer invited.Close()
	users := map[string]*nats.Conn{"worker": w.conn, "grader": g.conn, "invite": invited}
	const oracles, public = "OBJ_cavesson-oracles", "OBJ_cavesson-public"
	for action, allowed := range map[string]string{
		"publish $JS.API.DIRECT.GET." + oracles:                              "grader",
		"publish $JS.API.DIRECT.GET." + oracles + ".$O.x":                    "grader",
		"publish $JS.API.STREAM.INFO." + oracles:                             "grader",
		"publish $JS.API.DIRECT.GET." + public:                               "worker",
		"publish $JS.API.STREAM.MSG.GET." + oracles:                          "",
		"publish $JS.API.CONSUMER.CREATE." + oracles:                         "",
		"publish $JS.API.CONSUMER.CREATE." + public:                          "",
		"publish $JS.API.STREAM.CREATE.mirror":                               "",
		"publish $JS.API.STREAM.PURGE." + queueStream:                        "",
		"publish $O.cavesson-public.C.x":                                     "",
		"publish " + queueSubject("worker"):                                  "",
		"publish $JS.API.CONSUMER.MSG.NEXT." + queueStream + ".worker":       "worker",
		"publish $JS.API.CONSUMER.MSG.NEXT." + queueStream + ".grader":       "grader",
		"publish $JS.API.CONSUMER.MSG.NEXT." + queueStream + "." + other.key: "",
		"publish " + jobSubject("x", RoleWorker, w.key):                      "worker",
		"publish " + jobSubject("x", RoleGrader, w.key):                      "",
		"publish " + jobSubject("x", RoleWorker, other.key):                  "",
		"publish " + heartbeatSubject(RoleWorker, other.key):                 "",
		"publish " + dropSubject(other.key):                                  "",
		"publish " + inboxOf(other.key) + ".x":                               "",
		"publish " + joinSubject(RoleWorker):                                 "invite",
		"publish " + joinSubject(RoleGrader):                                 "",
		"subscribe " + inboxOf(w.key) + ".x":                                 "worker",
		"subscribe " + inboxOf(other.key) + ".>":                             "",
		"subscribe " + joinInbox(RoleGrader) + ".>":                          "",
		"subscribe " + jobSubject("*", RoleWorker, "*"):                      "",
		"subscribe $O.cavesson-oracles.>":                                    "",
		"subscribe >":                                                        "",
	} {
		verb, subject, _ := strings.Cut(action, " ")
		for who, conn := range users {
			got := refused(t, conn, func() error {
				if verb == "publish" {
					return conn.Publish(subject, nil)
				}
				_, err := conn.SubscribeSync(subject)
				return err
			})
			if got != (who != allowed) {
				t.Errorf("the %s tries to %s: refused is %v", who, action, got)
			}
		}
	}
}

// The server sends its answer to whichever subject a request names, whatever the asker's permissions.
func TestAStoreThatAWorkerHasCorruptedIsRepaired(t *testing.T) {
	t.Parallel()
	r := newRig(t).withGraders().open()
	r.task("a", "Work.", passesIf("[ -f a ]"), "environment/a", "")
	r.task("b", "Work.", passesIf("[ -f b ]"), "environment/b", "")
	stopWorker, stopGrader := r.join(RoleWorker, "first"), r.join(RoleGrader, "first")
	r.run()
	_, _ = stopWorker(), stopGrader()

	ctx, w := t.Context(), r.joinIdle(RoleWorker, "w")
	store := must(r.c.js.ObjectStore(ctx, bucketOf(RoleWorker)))
	public, oracles := must(store.List(ctx)), must(must(r.c.js.ObjectStore(ctx, bucketOf(RoleGrader))).List(ctx))
	meta := func(o *jetstream.ObjectInfo) string { return metaSubject(o.Bucket, o.Name) }
	const get = "$JS.API.DIRECT.GET.OBJ_cavesson-public."
	for _, misdirected := range [][2]string{
		{get + meta(public[0]), meta(public[1])},                          // one task's files for another's
		{get + meta(public[0]), "$O.cavesson-public.C." + public[0].NUID}, // it replaces the chunks
		{get + meta(public[0]), meta(oracles[0])},                         // public files for tests
		{"$JS.API.STREAM.INFO.OBJ_cavesson-public", meta(oracles[1])},     // other JSON
		{get + "none", meta(oracles[2])},                                  // no JSON
		{"$JS.API.CONSUMER.MSG.NEXT." + queueStream + ".worker", queueSubject("grader")},
		{get + "none", "$JS.API.STREAM.DELETE.OBJ_cavesson-oracles"},
	} {
		r.check(w.conn.PublishRequest(misdirected[0], misdirected[1], nil))
		must(w.conn.Request(get+"none", nil, forever)) // once this is answered, the server has handled the request before it
	}
	w.leave()
	waitUntil(t, func() bool { return must(store.GetInfo(ctx, public[1].Name)).Name == public[0].Name }) // the store's own reader is fooled
	r.join(RoleWorker, "second")
	r.join(RoleGrader, "second")
	r.Out += "-again"
	got, _ := r.run()
	for _, result := range got {
		if result.Reward == nil || *result.Reward != 1 {
			t.Errorf("got %+v", result)
		}
	}
}

func TestTheCoordinatorAnswersOnlyToTheAskersInbox(t *testing.T) {
	t.Parallel()
	r := newRig(t).open()
	in := r.workerConfig(RoleWorker, "").Invite
	conn := must(in.connect(in.URLs, in.requireTLS))
	defer conn.Close()
	answers := make(chan *nats.Msg, 2)
	must(r.c.conn.ChanSubscribe("_INBOX.*.x", answers))
	r.check(r.c.conn.Flush())
	for _, to := range []string{inboxOf("another"), joinInbox(RoleWorker)} {
		m := newMessage(joinSubject(RoleWorker), request{Version: r.c.version, Key: must(must(nkeys.CreateUser()).PublicKey())}, nil)
		m.Reply = to + ".x"
		r.check(conn.PublishMsg(m))
	}
	if first := receive(t, answers); first.Subject != joinInbox(RoleWorker)+".x" {
		t.Errorf("it answered to %s", first.Subject)
	}
}

func TestOnlyThisClustersInviteGetsIn(t *testing.T) {
	t.Parallel()
	r, stranger := newRig(t).open(), newRig(t).open()
	ours, theirs := r.workerConfig(RoleWorker, "").Invite, stranger.workerConfig(RoleWorker, "").Invite
	for name, in := range map[string]Invite{
		"another's credential":  {Role: RoleWorker, URLs: ours.URLs, serverIdentity: ours.serverIdentity, credential: theirs.credential},
		"another's certificate": {Role: RoleWorker, URLs: ours.URLs, serverIdentity: theirs.serverIdentity, credential: ours.credential},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), forever)
		if err := serve(ctx, WorkerConfig{Invite: &in, Slots: 1}, t.TempDir(), nil); !strings.Contains(fmt.Sprint(err), "is not that of this invite") {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
	if _, err := nats.Connect(ours.URLs[0], ours.requireTLS, nats.Timeout(time.Minute)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("with no credential: %v", err)
	}
	if !r.joinIdle(RoleWorker, "w").conn.TLSRequired() {
		t.Error("the server does not insist on TLS")
	}
}

func TestAnotherVersionIsRefusedByName(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.config.version = "1.2.3"
	config := r.open().workerConfig(RoleWorker, "old")
	config.version = "1.0.0"
	const want = "the worker is cavesson 1.0.0, and the coordinator is 1.2.3"
	if err := serve(t.Context(), config, t.TempDir(), nil); !strings.Contains(fmt.Sprint(err), want) || !r.noted(want) {
		t.Errorf("got %v, and the notes %q", err, r.notes)
	}
}
