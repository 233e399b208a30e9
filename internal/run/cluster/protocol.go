// Package cluster runs episodes and tests on other machines, over NATS.
//
// A job is one episode, or one run of a task's tests. A JetStream work queue holds only the ids of jobs, and object stores hold
// the files that jobs have in common. Everything else about a job passes directly between its coordinator and the worker that
// holds its lease. A worker therefore may not write to any stream, and cannot read another worker's job.
//
// To follow a job on the coordinator, read job.go, dispatch.go and accept.go. On a worker, read worker.go, lease.go and runner.go.
package cluster

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A Role decides which jobs a worker gets and which object store it can read.
type Role string

// The roles of workers.
const (
	RoleWorker Role = "worker" // runs agents, and never sees an oracle
	RoleGrader Role = "grader" // runs tests and reference solutions
)

const (
	queueStream = "cavesson-queue"
	// queueMaxAge is how long the queue keeps a job's id. A coordinator that still wants the job then enqueues it again.
	queueMaxAge = 2 * time.Minute
	// pingSubject is where each coordinator asks all workers for a heartbeat.
	pingSubject = "cavesson.call"
	// chunkBytes is the most of a file that one message carries. It is under a NATS server's usual limit of 1 MiB.
	chunkBytes = 512 << 10
)

// These functions name the NATS subjects. worker is a worker's public key, and a worker may use only the subjects with its own key.

func joinSubject(r Role) string { return "cavesson.join." + string(r) }
func heartbeatSubject(r Role, worker string) string {
	return "cavesson.beat." + string(r) + "." + worker
}
func dropSubject(worker string) string { return "cavesson.drop." + worker }
func inboxOf(worker string) string     { return "_INBOX." + worker }
func joinInbox(r Role) string          { return inboxOf("join-" + string(r)) }

func jobSubject(id string, r Role, worker string) string {
	return "cavesson.ticket." + id + "." + string(r) + "." + worker
}

// queueSubject returns the subject of one of the queue's consumers. Each role has a consumer, and so has each worker.
func queueSubject(consumer string) string { return "cavesson.queue." + consumer }

// sender returns the worker's key that ends the subject of a heartbeat or of a request about a job.
func sender(m *nats.Msg) (worker string, ok bool) {
	worker = m.Subject[strings.LastIndexByte(m.Subject, '.')+1:]
	return worker, len(worker) == 56
}

// bucketOf returns the name of the object store that a role reads.
func bucketOf(r Role) string {
	if r == RoleGrader {
		return "cavesson-oracles"
	}
	return "cavesson-public"
}

func bucketStream(r Role) string { return "OBJ_" + bucketOf(r) }

// permissions lists all that a worker may do: take jobs from the queue, read its role's object store, and use its own subjects.
func permissions(r Role, worker string) jwt.Permissions {
	store := bucketStream(r)
	publish := []string{
		heartbeatSubject(r, worker), jobSubject("*", r, worker),
		"$JS.API.STREAM.INFO." + store, "$JS.API.DIRECT.GET." + store, "$JS.API.DIRECT.GET." + store + ".>",
	}
	for _, consumer := range []string{queueStream + "." + string(r), queueStream + "." + worker} {
		publish = append(publish, "$JS.API.CONSUMER.INFO."+consumer, "$JS.API.CONSUMER.MSG.NEXT."+consumer,
			"$JS.ACK."+consumer+".>", "$JS.ACK.*.*."+consumer+".>") // newer ack subjects add a JetStream domain and an account
	}
	return jwt.Permissions{Pub: allow(publish...), Sub: allow(inboxOf(worker)+".>", dropSubject(worker), pingSubject)}
}

func allow(subjects ...string) jwt.Permission { return jwt.Permission{Allow: subjects} }

// These are the requests that a worker can make about a job. A claim starts a lease, and each later request renews it.
const (
	opClaim  = "claim"  // take the job, and get the first chunk of its archive
	opRead   = "read"   // get the chunk of the job's archive that starts at Offset
	opNeed   = "need"   // have the coordinator store Object, which is missing from the object store or damaged
	opReport = "report" // report the spend, and learn whether the run may spend more
	opWrite  = "write"  // send the chunk of the outcome's archive that starts at Offset
	opLeave  = "leave"  // give the job back, because the worker is stopping
	opFail   = "fail"   // give the job back, for a Reason that may be the job's fault
)

// A request is a message from a worker. The coordinator trusts nothing in it.
type request struct {
	Op      string `json:"op,omitempty"`
	Version string `json:"version"`
	Name    string `json:"name"`
	Reason  string `json:"reason,omitempty"`

	// Key is set in a request to join, and Slots in a heartbeat. A heartbeat with no slots means that the worker is leaving.
	Key   string `json:"key,omitempty"`
	Slots int    `json:"slots,omitempty"`

	// Lease is a random id that tells one claim of a job from the next.
	Lease  string `json:"lease,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Last   bool   `json:"last,omitempty"`
	Object string `json:"supply,omitempty"`
	Spend  *spend `json:"spend,omitempty"`

	chunk []byte
}

// A spend is a worker's report of model usage. It holds totals since the lease began, so a lost or repeated report does no harm.
type spend struct {
	Usage, Paid budget.Usage
	// Counted is the part of Paid that a coordinator, perhaps one from before a restart, has acknowledged.
	Counted budget.Usage
}

// An answer is the coordinator's reply to a request.
type answer struct {
	// Drop tells the worker that it does not hold the job. Refused, unless empty, is why the worker must stop altogether.
	Drop    bool   `json:"drop,omitempty"`
	Refused string `json:"refused,omitempty"`

	// JWT is the credential of a worker that has asked to join.
	JWT string `json:"jwt,omitempty"`
	// Size is the length of the job's archive or, after a write, how many bytes of the outcome have arrived.
	Size int64 `json:"size,omitempty"`
	// Timeout is how long the worker may be silent before it loses the lease.
	Timeout time.Duration `json:"timeout,omitempty"`
	// CostLimitReached is true once the run has spent its --max-cost.
	CostLimitReached bool `json:"reached,omitempty"`

	chunk []byte
}

// messageHeader is the NATS header that holds a request or an answer as JSON. That leaves the body free for a chunk of a file.
const messageHeader = "Cavesson"

func newMessage(subject string, v any, chunk []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{messageHeader: {string(must(json.Marshal(v)))}}, Data: chunk}
}

func decode(m *nats.Msg, v any) error { return json.Unmarshal([]byte(m.Header.Get(messageHeader)), v) }
