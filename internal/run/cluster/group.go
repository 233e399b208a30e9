package cluster

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nkeys"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
)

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
