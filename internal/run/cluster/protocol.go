// Package cluster runs episodes and tests on other machines, over NATS.
//
// A JetStream work queue holds tickets, which are only ids, and object stores hold the files that trials have in common.
// All that belongs to one trial passes directly between its coordinator and the worker that holds its ticket, so a
// worker may write to no stream, and can read nothing of another's.
package cluster

import (
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// A Role is what a credential allows.
type Role string

// The roles.
const (
	Player Role = "worker" // runs agents, and never sees an oracle
	Grader Role = "grader"
)

var roles = []Role{Player, Grader}

const (
	queue = "cavesson-queue"
	// callSubject is where each coordinator asks all workers for a beat.
	callSubject = "cavesson.call"

	// chunkBytes is under a server's usual limit on a message.
	chunkBytes = 512 << 10
	// ticketLife is how long the queue keeps a ticket. Its coordinator then posts it again, if it is still there.
	ticketLife = 2 * time.Minute
)

// A worker is known by its public key, which the server holds it to wherever that is part of a subject.

func joinSubject(r Role) string                { return "cavesson.join." + string(r) }
func beatSubject(r Role, worker string) string { return "cavesson.beat." + string(r) + "." + worker }
func dropSubject(worker string) string         { return "cavesson.drop." + worker }
func inboxOf(who string) string                { return "_INBOX." + who }
func joinInbox(r Role) string                  { return inboxOf("join-" + string(r)) }

func ticketSubject(id string, r Role, worker string) string {
	return "cavesson.ticket." + id + "." + string(r) + "." + worker
}

// queueSubject is that of the consumer with this name: a role's, or one worker's.
func queueSubject(consumer string) string { return "cavesson.queue." + consumer }

func bucketOf(r Role) string {
	if r == Grader {
		return "cavesson-oracles"
	}
	return "cavesson-public"
}

// What a worker can say about a ticket. All but a claim renew its lease.
const (
	opClaim  = "claim"
	opRead   = "read"   // the job's archive, from Offset
	opNeed   = "need"   // a supply that is missing from the object store, or damaged
	opReport = "report" // what it has spent
	opWrite  = "write"  // the outcome's archive, at Offset
	opLeave  = "leave"  // it hands the ticket back
	opFail   = "fail"   // likewise, for a Reason that may be the ticket's
)

// A request is a worker's message, and is not trusted.
type request struct {
	Op      string `json:"op,omitempty"`
	Version string `json:"version"`
	Name    string `json:"name"`
	Reason  string `json:"reason,omitempty"`

	// Key is in a request to join, and Slots in a beat. No slots is a farewell.
	Key   string `json:"key,omitempty"`
	Slots int    `json:"slots,omitempty"`

	// Lease tells one claim of a ticket from the next.
	Lease  string `json:"lease,omitempty"`
	Offset int64  `json:"offset,omitempty"`
	Last   bool   `json:"last,omitempty"`
	Supply string `json:"supply,omitempty"`
	Spend  *spend `json:"spend,omitempty"`
}

// A spend counts from a lease's start, so that a report can be lost or repeated.
type spend struct {
	Usage, Paid budget.Usage
	// Counted is the part of Paid that a coordinator, perhaps an earlier one, has acknowledged.
	Counted budget.Usage
}

type answer struct {
	// Drop says that the ticket is not this worker's. Refused says why the worker cannot serve at all.
	Drop    bool   `json:"drop,omitempty"`
	Refused string `json:"refused,omitempty"`

	JWT string `json:"jwt,omitempty"`
	// Size is that of the job's archive, or after a write of what has arrived.
	Size    int64         `json:"size,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	// Reached says that the run's limit on cost is.
	Reached bool `json:"reached,omitempty"`
}

// A request or an answer is a header, which leaves the body to files.
const header = "Cavesson"

func newMessage(subject string, v any, body []byte) *nats.Msg {
	text, _ := json.Marshal(v) // plain data
	return &nats.Msg{Subject: subject, Header: nats.Header{header: {string(text)}}, Data: body}
}

func decode(m *nats.Msg, v any) error { return json.Unmarshal([]byte(m.Header.Get(header)), v) }
