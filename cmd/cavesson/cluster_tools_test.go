//go:build linux && tools

package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/internal/agent/agenttest"
	"github.com/cavesson-dev/cavesson/internal/evolve/eval"
)

// beside puts another computer on c's network.
func (c *computer) beside(name string) *computer {
	other := c.computer(name)
	other.inside = c.inside
	return other
}

// standAlone starts nats-server as the docs say to, on a network of its own. It returns a function that kills and restarts
// the server, and the flags with which a coordinator uses it.
func (c *computer) standAlone() (restart func(), flags string) {
	c.unplug()
	c.start("cavesson cluster init -o nats").exits(0)
	start := func() *process { return c.start("env --chdir nats nats-server -c nats.conf").says("Server is ready") }
	server := start()
	return func() {
		server.signal(syscall.SIGKILL)
		server = start()
	}, " --model openai/m --nats tls://127.0.0.1:4222 --invite invite.json "
}

func TestEvalsAtOnceShareAServerThatIsRestarted(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hub := l.computer("hub")
	restart, flags := hub.standAlone()
	evals := map[float64]*process{}
	for score, task := range []string{"odd", "even"} {
		evals[float64(score)] = hub.start("cavesson eval none --tasks tasks --task %s --reps 3"+flags+"--out evals", task).says("Copy invite.json")
	}

	// The worker has room for one more than either has trials, so with every slot busy it is serving both.
	const slots = 4
	far, resumed := hub.beside("far"), make(chan struct{})
	model, resume := far.provider(labScript), sync.OnceFunc(func() { close(resumed) })
	t.Cleanup(resume)
	model.before.Store(new(func(int64) { <-resumed }))
	far.worker(model, slots)
	l.until("trials of both", func() bool { return model.calls.Load() == slots })
	restart() // this loses the two trials that are still queued
	resume()

	for score, p := range evals {
		var result eval.Result
		p.exits(0).prints(&result)
		if *result.Score != score || len(result.Trials) != 3 || result.Paid.ModelCalls != 3*callsEach {
			t.Errorf("want the score %v, got %+v", score, result)
		}
	}
	if calls := model.calls.Load(); calls != 6*callsEach {
		t.Errorf("the provider had %d calls", calls)
	}
}

// The test takes only the certificate from `cluster init`. It makes the operator, the account and the account's limits
// itself, as the owner of an existing NATS cluster would have.
func TestAnExistingClusterTakesAKeyWrittenByHand(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	text := func(s string, err error) string { l.must(err); return s }
	pair := func(kind nkeys.PrefixByte) (nkeys.KeyPair, string) {
		key, err := nkeys.CreatePair(kind)
		l.must(err)
		return key, text(key.PublicKey())
	}
	operator, operatorID := pair(nkeys.PrefixByteOperator)
	signer, signerID := pair(nkeys.PrefixByteAccount)
	_, systemID := pair(nkeys.PrefixByteAccount)
	_, accountID := pair(nkeys.PrefixByteAccount)
	account := jwt.NewAccountClaims(accountID)
	account.SigningKeys.Add(signerID)
	account.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: 1 << 28, DiskStorage: 1 << 30, Streams: 10, Consumer: 100}
	accounts := fmt.Sprintf("operator: %q, system_account: %s, resolver: MEMORY, resolver_preload: {%[2]s: %q, %s: %q}\n",
		text(jwt.NewOperatorClaims(operatorID).Encode(operator)),
		systemID, text(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, text(account.Encode(operator)))

	hub := l.computer("hub")
	hub.unplug()
	hub.start("cavesson cluster init -o nats --cluster-key unused.key").exits(0)
	var servers []*process
	for _, n := range []string{"1", "2", "3"} {
		l.write("nats", map[string]string{n + ".conf": accounts + strings.ReplaceAll(`server_name: n#, listen: 127.0.0.1:422#, jetstream: {store_dir: store#}
			tls: {cert_file: nats/cert.pem, key_file: nats/key.pem}
			cluster: {name: ours, listen: 127.0.0.1:622#, routes: [nats://127.0.0.1:6221, nats://127.0.0.1:6222, nats://127.0.0.1:6223]}`, "#", n)})
		servers = append(servers, hub.start("nats-server -c nats/%s.conf", n))
	}
	for _, server := range servers {
		server.says("JetStream cluster (new )?metadata leader")
	}
	seed, err := signer.Seed()
	l.must(err)
	ca, err := os.ReadFile(l.path("nats/cert.pem"))
	l.must(err)
	l.write(".", map[string]string{"own.key": fmt.Sprintf(`{"format": 1, "account": %q, "signing_key": %q, "ca": %q, "server_name": "cavesson"}`, accountID, seed, ca)})

	const line = "cavesson run --harness none --tasks tasks --model openai/m --invite invite.json --out run --nats tls://127.0.0.1:4221 --cluster-key "
	hub.start(line + "unused.key").exits(exitUsage).says("must know the account of --cluster-key")
	coordinator := hub.start(line + "own.key").says("Copy invite.json")
	hub.start("sed -i s/:4221/:4222/ invite.json").exits(0) // so that the worker is on another server
	far := hub.beside("far")
	far.worker(far.provider(labScript), 2)
	coordinator.exits(0).says("even #1: graded 1, by far-").says("odd #1: graded 0, by far-")
}

// 200 MB of random data go to a worker and a grader as the task's files. As much again comes back from the worker as the
// agent's changes, and goes on to the grader.
func TestAWorkspaceOf200MB(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	noise := make([]byte, 200_000_000)
	_, err := io.ReadFull(rand.NewChaCha8([32]byte{}), noise)
	l.must(err)
	given, made := sha256.Sum256(noise), sha256.Sum256(noise[1:])
	l.write("big", map[string]string{
		"task.toml": "", "instruction.md": "Copy given to made, less its first byte.", "environment/given": string(noise),
		"tests/test.sh": fmt.Sprintf(`{ printf '%x  given\n%x  made\n' | sha256sum -c >&2 && echo 1 || echo 0; } > /logs/verifier/reward.txt`, given, made),
	})
	hub := l.computer("hub")
	_, flags := hub.standAlone()
	coordinator := hub.start("cavesson run --harness none --tasks big" + flags + "--grader-invite grader.json --out run").says("Copy invite.json")
	far := hub.beside("far")
	far.worker(far.provider("rules: [{replies: [{bash: tail -c +2 given > made}]}]"), 1)
	hub.beside("trusted").start("cavesson worker --join grader.json")
	coordinator.exits(0).says("graded 1, by far-")
	if stored, err := os.ReadFile(l.path("run/trials/none/big/1/changes/made")); err != nil || sha256.Sum256(stored) != made {
		t.Errorf("the run's folder has %d other bytes (%v)", len(stored), err)
	}
}

func TestClaudeCodeOnAWorker(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	hub, claude := l.builder("hub"), filepath.Join(agenttest.Dir(t), "node_modules", ".bin", "claude")
	hub.unplug()
	coordinator := hub.start("cavesson run --harness %s --tasks tasks/even --agent claude --agent-path %s --model anthropic/m --listen :4222 --invite invite.json --out run",
		l.example("second-look"), claude).says("Copy invite.json")

	bare := hub.beside("bare")
	bare.env = append(bare.env, "PATH="+t.TempDir())
	bare.worker(bare.provider("rules: []"), 1).exits(exitUsage).says("claude.*--agent-path")

	// The script solves the task only once the harness has refused a stop.
	far := hub.beside("far")
	model := far.provider(`rules: [{seen: take a second look, replies: [{text: unused}, {text: unused}, {bash: 'echo 2 > link; rm -r notes'}]}, {replies: [{bash: ls}]}]`)
	far.start("cavesson worker --join invite.json --base-url %s --agent claude --agent-path %s --name far", model.url, claude)
	coordinator.exits(0)
	if r := l.results("run")[0]; *r.Reward != 1 || r.Agent != "claude" || r.AgentVersion == "" || !strings.HasPrefix(r.Worker, "far-") || r.Events == nil {
		t.Errorf("got %+v", r)
	}
}

func TestACoordinatorWithGradersNeedsNoFence(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.builder("author").start("cavesson build %s -o clip.wasm", l.example("clip")).exits(0)
	l.write(".", map[string]string{"unfenced": `for limit in /proc/sys/user/max_*_namespaces; do echo 0 > $limit; done; exec "$@"`})
	hub := l.builder("hub")
	hub.unplug()
	// The limits are those of the new user namespace alone.
	const line = "unshare --map-user 1000 --map-group 1000 --keep-caps sh unfenced cavesson run --harness clip.wasm --tasks tasks --model openai/m --listen :4222 --invite invite.json --out run"
	hub.start(line).exits(exitUsage).says("max_user_namespaces")

	coordinator := hub.start(line + " --grader-invite grader.json").says("Copy invite.json")
	far := l.builder("far")
	far.inside = hub.inside
	far.worker(far.provider(labScript), 2)
	hub.beside("trusted").start("cavesson worker --join grader.json")
	coordinator.exits(0).says("clip on even #1: graded 1").says("clip on odd #1: graded 0")
}
