package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	// MaxSlots is the most jobs that one worker can run at once.
	MaxSlots   = 1024
	maxMembers = 20_000
	// consumerMaxIdle is how long the server keeps a worker's own consumer after the worker has gone.
	consumerMaxIdle = time.Hour
)

// A Member is a coordinator's record of one worker.
type Member struct {
	// Name is the worker's own name plus a part of its public key, so that no worker can pass for another.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Slots is how many jobs the worker runs at once. It is 0 once the worker has left, fallen silent or been banned.
	Slots int `json:"slots"`
	Busy  int `json:"busy"`
	Done  int `json:"done"`
}

type member struct {
	Member
	lastHeard    time.Time // the worker's last sign of life, on the [awake] clock
	consumerMade time.Time
	banned       bool // the worker has violated the protocol, and gets no more jobs
}

var notInName = text.LazyRegexp(`[^\w.-]+`)

// memberName returns the [Member.Name] of the worker with this key, from the name that it gave itself.
func memberName(name, worker string) string {
	return fmt.Sprintf("%.40s-%s", notInName().ReplaceAllString(name, "_"), strings.ToLower(worker[2:8]))
}

// note passes a line to [Config.Note]. It shortens and escapes the line, since a worker may have written part of it.
func (c *Coordinator) note(format string, args ...any) {
	if c.Note != nil {
		c.Note(text.EscapeLine(fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))))
	}
}

// versionRefusal returns why a worker of another version is refused, or "" if the versions match. It notes each reason once.
func (c *Coordinator) versionRefusal(r *request) string {
	if r.Version == c.version {
		return ""
	}
	why := fmt.Sprintf("the worker is cavesson %.60s, and the coordinator is %s; install the same on both", r.Version, c.version)
	c.mu.Lock()
	isNew := !c.notedRefusals[why] && len(c.notedRefusals) < 100
	if isNew {
		c.notedRefusals[why] = true
	}
	c.mu.Unlock()
	if isNew {
		c.note("Refusing %.40s: %s", r.Name, why)
	}
	return why
}

// repliesTo reports whether m asks for its reply in this inbox. No other request may be answered: a reply is sent with the
// coordinator's permissions, so a worker could otherwise have it published on any subject.
func repliesTo(m *nats.Msg, inbox string) bool { return strings.HasPrefix(m.Reply, inbox+".") }

func (c *Coordinator) reply(m *nats.Msg, a answer) {
	_ = c.conn.PublishMsg(newMessage(m.Reply, a, a.chunk)) // on failure, the worker asks again
}

// onJoin issues a credential to a new worker. Anyone with the invite can read it, but it is useless without the worker's private key.
func (c *Coordinator) onJoin(role Role, m *nats.Msg) {
	var r request
	if !repliesTo(m, joinInbox(role)) || decode(m, &r) != nil || !nkeys.IsValidPublicUserKey(r.Key) {
		return
	}
	a := answer{Refused: c.versionRefusal(&r)}
	if a.Refused == "" {
		a.JWT = c.Key.issue(r.Key, permissions(role, r.Key))
	}
	c.reply(m, a)
}

// admit returns a worker's record, which it adds if need be, or nil if the worker is banned or there is no room. The caller holds c.mu.
func (c *Coordinator) admit(role Role, worker, name string) *member {
	if c.members[worker] == nil && len(c.members) < maxMembers {
		c.members[worker] = &member{Member: Member{Name: memberName(name, worker), Role: role}, lastHeard: awake.Now()}
	}
	m := c.members[worker]
	if m == nil || m.banned {
		return nil
	}
	return m
}

// onHeartbeat records that a worker is alive or has left, and creates the queue consumer for jobs meant for that worker alone.
func (c *Coordinator) onHeartbeat(role Role, heartbeat *nats.Msg) {
	var r request
	worker, ok := sender(heartbeat)
	if !ok || decode(heartbeat, &r) != nil || c.versionRefusal(&r) != "" {
		return
	}
	c.mu.Lock()
	m := c.admit(role, worker, r.Name)
	if m == nil {
		c.mu.Unlock()
		return
	}
	before, slots := m.Slots, min(max(r.Slots, 0), MaxSlots)
	m.Slots, m.lastHeard = slots, awake.Now()
	if slots == 0 {
		m.lastHeard = time.Time{}
	}
	needsConsumer := slots > 0 && time.Since(m.consumerMade) > consumerMaxIdle/6
	c.mu.Unlock()
	if before == 0 && slots > 0 {
		c.note("The %s %s has joined, and takes %d at a time.", role, m.Name, slots)
	} else if before > 0 && slots == 0 {
		c.note("The %s %s has left.", role, m.Name)
	}
	if needsConsumer && c.makeConsumer(c.ctx, worker, consumerMaxIdle) == nil {
		c.mu.Lock()
		m.consumerMade = time.Now()
		c.mu.Unlock()
	}
}

// pingWorkers asks for heartbeats until the coordinator closes.
func (c *Coordinator) pingWorkers() {
	for running := true; running; running = sleep(c.ctx, c.Timeout/6) {
		_ = c.conn.Publish(pingSubject, nil) // on failure, the next ping follows soon
		for _, m := range c.expireMembers() {
			c.note("The %s %s has been silent for %v.", m.Role, m.Name, c.Timeout)
		}
	}
}

// expireMembers sets Slots to 0 for workers that have timed out, and returns them. It forgets any that left long ago with no job done.
func (c *Coordinator) expireMembers() (silent []Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for worker, m := range c.members {
		if m.Slots > 0 && !c.present(m) {
			m.Slots = 0
			silent = append(silent, m.Member)
		} else if m.Slots+m.Busy+m.Done == 0 && !m.banned && awake.Since(m.lastHeard) > 10*c.Timeout {
			delete(c.members, worker)
		}
	}
	return silent
}

// present reports whether a worker counts as alive. The caller holds c.mu.
func (c *Coordinator) present(m *member) bool {
	return !m.banned && awake.Since(m.lastHeard) < c.Timeout
}

// Slots implements [trial.Executor].
func (c *Coordinator) Slots() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.Role == RoleWorker {
			n += m.Slots
		}
	}
	return n
}

// Members returns the workers that are connected or have done some work. Graders come last, and each role is sorted by name.
func (c *Coordinator) Members() (all []Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.Slots+m.Busy+m.Done > 0 {
			all = append(all, m.Member)
		}
	}
	slices.SortFunc(all, func(a, b Member) int { return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(a.Name, b.Name)) })
	return all
}

// route returns the queue consumer that should get a job.
func (c *Coordinator) route(d *dispatch) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if d.preferred != "" {
		for worker, m := range c.members {
			if m.Name == d.preferred && m.Role == d.role && m.Slots > 0 && c.present(m) {
				return worker
			}
		}
	}
	return string(d.role)
}
