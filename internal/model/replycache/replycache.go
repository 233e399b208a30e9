// Package replycache stores model replies, so that candidates whose conversations are still identical pay for each reply once.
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

// A Reply is a provider's complete, successful response to one request.
type Reply struct {
	ContentType string
	Body        []byte
	// Took is how long the provider took to answer, not counting failed tries.
	Took time.Duration
}

// A Cache stores replies in a folder, so that memory use stays flat and a resumed run finds them. It is safe for concurrent use,
// also by several processes.
type Cache struct {
	dir string

	mu       sync.Mutex
	inFlight map[key]chan struct{} // the keys being fetched in this process; each channel is closed when the fetch has ended
}

type key [sha256.Size]byte

// New returns a cache in dir. The folder is created when it is first needed.
func New(dir string) *Cache { return &Cache{dir: dir, inFlight: map[key]chan struct{}{}} }

// An Episode is one episode's view of a [Cache]. It is safe for concurrent use.
type Episode struct {
	cache *Cache
	scope string

	mu    sync.Mutex
	asked map[string]int
}

// Episode returns a view of c that shares replies with other episodes of the same scope (task and repetition), or nil if c is nil.
func (c *Cache) Episode(scope string) *Episode {
	if c == nil {
		return nil
	}
	return &Episode{cache: c, scope: scope, asked: map[string]int{}}
}

// Claim returns the cached reply to the request that parts identify, and waits for it if another episode is fetching it.
// If there is none, r is nil: the caller must then ask the provider and call done with the reply, or with nil if that failed.
// The only error is the cause of ctx's cancellation.
//
// An episode that repeats a request wants a different reply, so the number of times it has asked is part of the key.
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

// readOrLock finishes a Claim for a key that is locked within this process. If the reply is not on disk, it also takes the key's
// file lock, which excludes other processes. It releases both locks itself, unless it returns a done function that will.
func (c *Cache) readOrLock(ctx context.Context, k key, release func()) (r *Reply, done func(*Reply), err error) {
	unlockFile := func() {}
	r = c.read(k)
	if r == nil && os.MkdirAll(filepath.Dir(c.path(k)), 0o755) == nil {
		// Ignore a failure to take the file lock. At worst, two processes then pay for the same reply.
		if unlock, err := files.WaitForLock(ctx, c.path(k)+".lock"); err == nil {
			unlockFile = unlock
			r = c.read(k)
		}
	}
	done = func(r *Reply) {
		if r != nil {
			_ = c.write(k, r) // if this fails, the other episodes ask the provider themselves
		}
		unlockFile()
		release()
	}
	switch {
	case r != nil:
		done(nil)
		return r, nil, nil
	case ctx.Err() != nil:
		done(nil)
		return nil, nil, context.Cause(ctx)
	}
	return nil, done, nil
}

// lockKey locks k within this process. If k is locked already, it returns a channel that is closed when k is released.
func (c *Cache) lockKey(k key) (release func(), busy <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.inFlight[k]; held != nil {
		return nil, held
	}
	held := make(chan struct{})
	c.inFlight[k] = held
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.inFlight, k)
		close(held)
	}, nil
}

func (c *Cache) path(k key) string {
	return filepath.Join(c.dir, fmt.Sprintf("%x", k[:1]), fmt.Sprintf("%x", k[1:]))
}

// read returns the stored reply for k, or nil if its file is missing, cut short or damaged.
func (c *Cache) read(k key) *Reply {
	file, err := os.Open(c.path(k))
	if err != nil {
		return nil
	}
	defer file.Close()
	packed, err := gzip.NewReader(file)
	if err != nil {
		return nil
	}
	r := new(Reply)
	if err := gob.NewDecoder(packed).Decode(r); err != nil {
		return nil
	}
	if n, err := io.Copy(io.Discard, packed); n > 0 || err != nil { // gzip verifies its checksum only at the end of the data
		return nil
	}
	return r
}

func (c *Cache) write(k key, r *Reply) error {
	var data bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&data, gzip.BestSpeed) // this fails only for an invalid level
	if err := errors.Join(gob.NewEncoder(packed).Encode(r), packed.Close()); err != nil {
		return err
	}
	return files.Save(c.path(k), data.Bytes())
}
