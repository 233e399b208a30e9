package cluster

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	// MaxSlots bounds a worker's --jobs.
	MaxSlots   = 1024
	maxMembers = 20_000
	// consumerLife is how long a worker's own consumer outlasts it.
	consumerLife = time.Hour
)

// A Member is a worker, as its coordinator knows it.
type Member struct {
	// Name ends in a part of its key, so that none can pass for another.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Slots is 0 once it has left or is lost.
	Slots int `json:"slots"`
	Busy  int `json:"busy"`
	Done  int `json:"done"`
}

type member struct {
	Member
	heard, served time.Time // the first is in waking time, and the second is when its consumer was last made
	barred        string    // why it gets no more tickets
}

var notInName = regexp.MustCompile(`[^\w.-]+`)

func label(name, worker string) string {
	return fmt.Sprintf("%.40s-%s", notInName.ReplaceAllString(name, "_"), strings.ToLower(worker[2:8]))
}

// note takes text that a worker may have written.
func (c *Coordinator) note(format string, args ...any) {
	if c.Note != nil {
		c.Note(text.EscapeLine(fmt.Sprintf("%.1000s", fmt.Sprintf(format, args...))))
	}
}

// refusal is empty if the worker has our version.
func (c *Coordinator) refusal(r *request) string {
	if r.Version == c.version {
		return ""
	}
	why := fmt.Sprintf("the worker is cavesson %.60s, and the coordinator is %s; install the same on both", r.Version, c.version)
	c.mu.Lock()
	fresh := !c.told[why] && len(c.told) < 100
	if fresh {
		c.told[why] = true
	}
	if c.mu.Unlock(); fresh {
		c.note("Refusing %.40s: %s", r.Name, why)
	}
	return why
}

// respond answers only to an inbox of the asker's. A reply goes out with our permissions, to any subject that it names.
func (c *Coordinator) respond(m *nats.Msg, inbox string, a answer, body []byte) {
	if strings.HasPrefix(m.Reply, inbox+".") {
		_ = c.conn.PublishMsg(newMessage(m.Reply, a, body)) // it asks again
	}
}

// admit issues a credential for a key that only the new worker has, so the answer is of no use to others who read it.
func (c *Coordinator) admit(role Role, m *nats.Msg) {
	var r request
	if decode(m, &r) != nil || !nkeys.IsValidPublicUserKey(r.Key) {
		return
	}
	a := answer{Refused: c.refusal(&r)}
	if a.Refused == "" {
		a.JWT = c.Key.issue(r.Key, permissions(role, r.Key))
	}
	c.respond(m, joinInbox(role), a, nil)
}

// sender returns the key that ends a worker's subject.
func sender(m *nats.Msg) (worker string, ok bool) {
	worker = m.Subject[strings.LastIndexByte(m.Subject, '.')+1:]
	return worker, len(worker) == 56
}

// member returns nil if there is no room for a new one. c.mu is held.
func (c *Coordinator) member(role Role, worker, name string) *member {
	if c.members[worker] == nil && len(c.members) < maxMembers {
		c.members[worker] = &member{Member: Member{Name: label(name, worker), Role: role}, heard: awake.Now()}
	}
	return c.members[worker]
}

func (c *Coordinator) hear(role Role, beat *nats.Msg) {
	var r request
	worker, ok := sender(beat)
	if !ok || decode(beat, &r) != nil || c.refusal(&r) != "" {
		return
	}
	c.mu.Lock()
	m := c.member(role, worker, r.Name)
	if m == nil || m.barred != "" {
		c.mu.Unlock()
		return
	}
	was, slots, stale := m.Slots, min(max(r.Slots, 0), MaxSlots), time.Since(m.served) > consumerLife/6
	if m.Slots, m.heard = slots, awake.Now(); slots == 0 {
		m.heard = time.Time{}
	}
	c.mu.Unlock()
	if was == 0 && slots > 0 {
		c.note("The %s %s has joined, and takes %d at a time.", role, m.Name, slots)
	} else if was > 0 && slots == 0 {
		c.note("The %s %s has left.", role, m.Name)
	}
	if stale && slots > 0 && c.makeConsumer(c.ctx, worker, consumerLife) == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		m.served = time.Now()
	}
}

// watch calls the roll, and lets go of the workers that no longer answer.
func (c *Coordinator) watch() {
	for first := true; first || sleep(c.ctx, c.Timeout/6); first = false {
		_ = c.conn.Publish(callSubject, nil) // the next call follows soon
		var lost []Member
		c.mu.Lock()
		for worker, m := range c.members {
			if m.Slots > 0 && !c.present(worker) {
				m.Slots, lost = 0, append(lost, m.Member)
			} else if m.Slots+m.Busy+m.Done == 0 && m.barred == "" && awake.Since(m.heard) > 10*c.Timeout {
				delete(c.members, worker)
			}
		}
		c.mu.Unlock()
		for _, m := range lost {
			c.note("The %s %s has been silent for %v.", m.Role, m.Name, c.Timeout)
		}
	}
}

// present gives a worker that is not known yet the time to answer. c.mu is held.
func (c *Coordinator) present(worker string) bool {
	if m := c.members[worker]; m != nil {
		return m.barred == "" && awake.Since(m.heard) < c.Timeout
	}
	return awake.Since(c.opened) < min(c.Timeout, 3*time.Second)
}

// Slots implements [trial.Executor].
func (c *Coordinator) Slots() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.Role == Player {
			n += m.Slots
		}
	}
	return n
}

// Members returns those that are here or have done some work, by role and name.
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

// A group is the tickets that may share replies, and so go to one worker: whichever claims the first of them.
// The coordinator's mutex guards it.
type group struct {
	// file names the worker, for later runs in the same folder.
	file    string
	tickets int
	worker  string
	// scout is the ticket that is out to find a worker. changed closes when that is over.
	scout   *ticket
	changed chan struct{}
}

// sharingScope keeps apart the replies of two folders, or of one that was emptied, on a worker that serves both.
func sharingScope(replies, scope string) (string, error) {
	file := filepath.Join(replies, "workers", "id")
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return "", err
		} else if err := writeSecret(file, rand.Text(), os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	id, err := os.ReadFile(file)
	return bare(digest.Of(string(id), scope)), err
}

func bare(digest string) string { return strings.TrimPrefix(digest, "sha256:") }

func (c *Coordinator) enterGroup(replies, scope string) *group {
	file := filepath.Join(replies, "workers", scope)
	earlier, _ := os.ReadFile(file) // there is none at first
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.groups[file] == nil {
		if c.groups[file] = (&group{file: file, changed: make(chan struct{})}); nkeys.IsValidPublicUserKey(string(earlier)) {
			c.groups[file].worker = string(earlier)
		}
	}
	c.groups[file].tickets++
	return c.groups[file]
}

func (t *ticket) leaveGroup() {
	t.c.mu.Lock()
	defer t.c.mu.Unlock()
	g := t.group
	if g.scout == t {
		g.settle(g.worker)
	}
	if g.tickets--; g.tickets == 0 {
		delete(t.c.groups, g.file)
	}
}

func (g *group) settle(worker string) {
	if worker != g.worker {
		_ = os.WriteFile(g.file, []byte(worker), 0o644) // without it, a later run only pays more
	}
	close(g.changed)
	g.worker, g.scout, g.changed = worker, nil, make(chan struct{})
}

// route returns the consumer that a ticket is for, or "" while it must wait, and a channel that closes if that changes.
func (t *ticket) route() (consumer string, changed <-chan struct{}) {
	t.c.mu.Lock()
	defer t.c.mu.Unlock()
	g := t.group
	if g == nil {
		return t.preferredOrAny(), nil
	}
	if g.worker != "" && !t.c.present(g.worker) {
		g.settle("")
	}
	if g.worker == "" && (g.scout == nil || g.scout == t) {
		g.scout = t
		return string(t.role), g.changed
	}
	return g.worker, g.changed
}

// preferredOrAny returns the consumer of the preferred worker, or else the role's. The coordinator's mutex is held.
func (t *ticket) preferredOrAny() string {
	if t.preferred != "" {
		for worker, m := range t.c.members {
			if m.Name == t.preferred && m.Role == t.role && m.Slots > 0 && t.c.present(worker) {
				return worker
			}
		}
	}
	return string(t.role)
}
