// Package replycache keeps model replies, so that candidates whose conversations are still identical pay for each reply once.
package replycache

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/files"
)

// A Reply is a provider's whole, successful answer.
type Reply struct {
	ContentType string
	Body        []byte
	// Took is how long the provider needed, without any failed tries.
	Took time.Duration
}

// A Cache keeps replies in a folder, so memory stays flat and a resumed run finds them. It is safe for concurrent use,
// also by several processes.
type Cache struct {
	dir string

	mu       sync.Mutex
	inFlight map[key]chan struct{} // closed when the provider has answered, or failed
}

type key [sha256.Size]byte

// New makes dir when it first needs it.
func New(dir string) *Cache { return &Cache{dir: dir, inFlight: map[key]chan struct{}{}} }

// An Episode is one episode's view of a store. It is safe for concurrent use.
type Episode struct {
	cache *Cache
	scope string

	mu    sync.Mutex
	asked map[string]int
}

// Episode shares with the episodes that have the same scope: a task and a repetition. A nil store gives nil.
func (s *Cache) Episode(scope string) *Episode {
	if s == nil {
		return nil
	}
	return &Episode{cache: s, scope: scope, asked: map[string]int{}}
}

// Claim returns the reply to a request, which parts identify, and waits for it if another episode is asking. If there
// is none, the caller asks the provider and must then call done, with nil if that failed. The error is ctx's cause.
//
// An episode that asks the same again wants another reply, so the count of its askings is part of the key.
func (e *Episode) Claim(ctx context.Context, parts ...string) (r *Reply, done func(*Reply), err error) {
	request := digest.Of(parts...)
	e.mu.Lock()
	e.asked[request]++
	k := key(sha256.Sum256(fmt.Append(nil, e.scope, request, e.asked[request])))
	e.mu.Unlock()
	for {
		release, busy := e.cache.lockKey(k)
		if busy == nil {
			return e.cache.readOrLock(ctx, k, release)
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

// readOrLock does among processes what take has done within this one.
func (s *Cache) readOrLock(ctx context.Context, k key, release func()) (r *Reply, done func(*Reply), err error) {
	leave := func() {}
	if r = s.read(k); r == nil && os.MkdirAll(filepath.Dir(s.path(k)), 0o755) == nil {
		if turn, err := files.WaitForLock(ctx, s.path(k)+".lock"); err == nil { // without it, two may pay for one reply
			leave, r = turn, s.read(k)
		}
	}
	done = func(r *Reply) {
		if r != nil {
			_ = s.write(k, r) // the others then ask for themselves
		}
		leave()
		release()
	}
	if r == nil && ctx.Err() == nil {
		return nil, done, nil
	}
	done(nil)
	if r == nil {
		return nil, nil, context.Cause(ctx)
	}
	return r, nil, nil
}

// lockKey gives k to the caller, or else returns a channel that closes when its holder is done.
func (s *Cache) lockKey(k key) (release func(), busy <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held := s.inFlight[k]; held != nil {
		return nil, held
	}
	held := make(chan struct{})
	s.inFlight[k] = held
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.inFlight, k)
		close(held)
	}, nil
}

func (s *Cache) path(k key) string {
	return filepath.Join(s.dir, fmt.Sprintf("%x", k[:1]), fmt.Sprintf("%x", k[1:]))
}

// read takes a file that is cut or damaged for none.
func (s *Cache) read(k key) *Reply {
	file, err := os.Open(s.path(k))
	if err != nil {
		return nil
	}
	defer file.Close()
	r := new(Reply)
	if packed, err := gzip.NewReader(file); err != nil || gob.NewDecoder(packed).Decode(r) != nil || !ends(packed) {
		return nil
	}
	return r
}

// ends reads on to the checksum.
func ends(packed *gzip.Reader) bool {
	n, err := io.Copy(io.Discard, packed)
	return n == 0 && err == nil
}

func (s *Cache) write(k key, r *Reply) error {
	var data bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // the level is valid
	if err := errors.Join(gob.NewEncoder(packed).Encode(r), packed.Close()); err != nil {
		return err
	}
	return files.Save(s.path(k), data.Bytes())
}
