// Package replylog keeps the replies that an unfinished episode has paid for, so that they are not paid for again after a kill.
//
// The episode starts again from its beginning, and its commands run again. For as long as it makes a request that it made before, it gets
// the reply from the log. Each reply is given out once, and only for the request that it answered, so the episode is still a fair draw.
package replylog

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial/branch"
)

// maxBytes bounds a log's file. Replies past it are not kept.
const maxBytes = 256 << 20

// A Log is a file of replies, with one line of JSON for each. It is safe for concurrent use, and a nil Log keeps nothing. A failure to
// read or write the file never fails the episode, which then only pays more.
type Log struct {
	path string
	keys keyer

	mu     sync.Mutex
	unused map[string][]entry // the replies of earlier processes, by their request's key, in the order in which they came
	size   int
	grown  bool
	reused budget.Usage
}

// An entry is a line of the file. Its Request is the key of the request.
type entry struct {
	branch.Reply
	Raw   []byte
	Usage budget.Usage
}

// Open reads the log at path. The file need not exist: it is made for the first reply. A damaged line is left out.
func Open(path string) *Log {
	data, _ := files.Read(path, maxBytes)
	l := &Log{path: path, size: len(data), unused: map[string][]entry{}}
	for line := range bytes.Lines(data) {
		var e entry
		if json.Unmarshal(line, &e) == nil {
			l.unused[e.Request] = append(l.unused[e.Request], e)
		}
	}
	return l
}

// Take returns the first unused reply to a request, and what it cost, or nil if there is none.
func (l *Log) Take(r Request) (*branch.Reply, budget.Usage) {
	if !l.hasUnused() {
		return nil, budget.Usage{}
	}
	key := l.keys.of(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.unused[key]
	if len(entries) == 0 {
		return nil, budget.Usage{}
	}
	e := entries[0]
	l.unused[key] = entries[1:]
	l.reused.Add(e.Usage)
	l.reused.ModelCalls++
	e.Body = e.Raw
	return &e.Reply, e.Usage
}

// Skip uses up a reply that the episode has got from elsewhere, if the log has it too. Otherwise an episode that repeats the request
// for another reply would get the same one twice.
func (l *Log) Skip(r Request, reply *branch.Reply) {
	if !l.hasUnused() {
		return
	}
	key := l.keys.of(r)
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := l.unused[key]
	if i := slices.IndexFunc(entries, func(e entry) bool { return bytes.Equal(e.Raw, reply.Body) }); i >= 0 {
		l.unused[key] = slices.Delete(entries, i, i+1)
	}
}

func (l *Log) hasUnused() bool {
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.unused) > 0
}

// Add stores a reply that has just been paid for. It does not wait for the disk, so a power cut may lose the latest replies.
func (l *Log) Add(r Request, reply branch.Reply, used budget.Usage) {
	if l == nil {
		return
	}
	reply.Request = l.keys.of(r)
	line, err := json.Marshal(entry{Reply: reply, Raw: reply.Body, Usage: used})
	if err != nil {
		return
	}
	line = slices.Concat([]byte("\n"), line) // a kill may have cut the last line short
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size+len(line) <= maxBytes {
		l.size, l.grown = l.size+len(line), true
		_ = l.append(line)
	}
}

func (l *Log) append(line []byte) error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(line)
	return err
}

// HasGrown reports whether a reply has been added since [Open].
func (l *Log) HasGrown() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.grown
}

// Reused returns the usage of the replies that [Log.Take] has given out.
func (l *Log) Reused() budget.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reused
}

// Remove deletes the file. Call it once the episode is stored, or if the next try must be a new draw.
func (l *Log) Remove() { _ = os.Remove(l.path) }
