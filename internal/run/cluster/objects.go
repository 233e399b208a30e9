package cluster

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// An objectWriter writes the content of an object: a module, an image's layer or a tree of files, named by its digest.
type objectWriter func(io.Writer) error

// treeDir is the folder that holds the files in the archive of a folder. The archive's about.json is their manifest.
const treeDir = "files"

// treeWriter returns a function that archives the files that stage puts into an empty folder. A nil manifest is computed from them.
func (c *Coordinator) treeWriter(stage func(dst string) error, manifest workspace.Manifest) objectWriter {
	return func(w io.Writer) error {
		dir, err := c.scratch.Make()
		if err != nil {
			return err
		}
		defer removeTemp(dir)
		staged := filepath.Join(dir, treeDir)
		if err := os.Mkdir(staged, 0o755); err != nil {
			return err
		}
		if err := stage(staged); err != nil {
			return err
		}
		listed := slices.Clone(manifest)
		if manifest == nil {
			if listed, err = workspace.Scan(staged); err != nil {
				return err
			}
		}
		for i := range listed {
			listed[i].Made = false // the worker copies the staged file, and need not generate it again
		}
		return pack(w, listed, part{dir, treeDir})
	}
}

// upload puts an object into a role's store, once for all concurrent requests. After a failure, workers find it still missing.
func (c *Coordinator) upload(r Role, name string, write objectWriter) {
	_, err, _ := c.uploads.Do(string(r)+name, func() (any, error) { return nil, storeObject(c.ctx, c.js, r, name, write) })
	if err != nil && c.ctx.Err() == nil {
		c.note("Storing files for a worker: %v", err)
	}
}

// storeObject compresses an object into a role's store, unless an undamaged copy is there.
func storeObject(ctx context.Context, js jetstream.JetStream, r Role, name string, write objectWriter) error {
	if o, err := findObject(ctx, js, r, name); err == nil && o.copyTo(ctx, io.Discard) == nil {
		return nil
	}
	stream, err := js.Stream(ctx, bucketStream(r))
	if err != nil {
		return err
	}
	// Purge the old metadata first. Put would delete the chunks that it names, and forged metadata could name another object's.
	if err := stream.Purge(ctx, jetstream.WithPurgeSubject(metaSubject(bucketOf(r), name))); err != nil {
		return err
	}
	store, err := js.ObjectStore(ctx, bucketOf(r))
	if err != nil {
		return err
	}
	return pipe(func(w io.Writer) error {
		chunks := bufio.NewWriterSize(w, chunkBytes) // unbuffered, Put would store each short read as a chunk
		return errors.Join(compress(chunks, write), chunks.Flush())
	}, func(content io.Reader) error {
		_, err := store.Put(ctx, jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunkBytes}}, content)
		return err
	})
}

func metaSubject(bucket, name string) string {
	return "$O." + bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

var errNoObject = errors.New("it is not in the object store")

// An object is an entry of an object store, which is not trusted until it is checked. A worker cannot write to a store. But the
// server replies on whichever subject a request names, so a worker can have it copy one stored message into the place of another.
type object struct {
	info   *jetstream.ObjectInfo
	stream jetstream.Stream
}

// findObject looks up an object in a role's store. It returns errNoObject if the metadata is missing, damaged or another object's.
func findObject(ctx context.Context, js jetstream.JetStream, r Role, name string) (*object, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	store, err := js.ObjectStore(ctx, bucketOf(r))
	if err != nil {
		return nil, err
	}
	info, err := store.GetInfo(ctx, name)
	if err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) && !errors.Is(err, jetstream.ErrBadObjectMeta) {
		return nil, err
	}
	if err != nil || info.Name != name || info.Bucket != bucketOf(r) {
		return nil, errNoObject
	}
	stream, err := js.Stream(ctx, bucketStream(r))
	return &object{info, stream}, err
}

// copyTo writes the compressed object to w, and then checks it against its digest. It avoids the NATS library's own reader, which
// creates a consumer. A worker must not be allowed to do that, because a consumer can deliver to any subject.
func (o *object) copyTo(ctx context.Context, w io.Writer) error {
	sum, next := sha256.New(), uint64(1)
	for range o.info.Chunks {
		limited, cancel := context.WithTimeout(ctx, 30*time.Second)
		m, err := o.stream.GetMsg(limited, next, jetstream.WithGetMsgSubject("$O."+o.info.Bucket+".C."+o.info.NUID))
		cancel()
		if err != nil {
			return fmt.Errorf("reading the object %s: %w", o.info.Name, err)
		}
		if _, err := io.MultiWriter(sum, w).Write(m.Data); err != nil {
			return err
		}
		next = m.Sequence + 1
	}
	if want, err := jetstream.DecodeObjectDigest(o.info.Digest); err != nil || !bytes.Equal(want, sum.Sum(nil)) {
		return fmt.Errorf("the object %s does not match its digest", o.info.Name)
	}
	return nil
}

// readObject passes a downloaded object to read. On failure it asks the coordinator to repair the object, for the job's next worker.
func (l *lease) readObject(name string, read func(io.Reader) error) error {
	o, err := l.awaitObject(name)
	if err != nil {
		return err
	}
	err = pipe(func(w io.Writer) error { return o.copyTo(l.ctx, w) }, func(r io.Reader) error { return read(decompress(r)) })
	if err != nil {
		_, _ = l.call(request{Op: opNeed, Object: name}) // it fails only once the lease is over
	}
	return err
}

// awaitObject finds an object. It asks the coordinator, at most twice, to store one that is missing, and waits out other errors.
func (l *lease) awaitObject(name string) (*object, error) {
	for asked := 0; ; {
		o, err := findObject(l.ctx, l.js, l.Invite.Role, name)
		switch {
		case err == nil:
			return o, nil
		case !errors.Is(err, errNoObject):
			sleep(l.ctx, 500*time.Millisecond)
		case asked == 2:
			return nil, fmt.Errorf("the coordinator could not store %s", name)
		default:
			_, err = l.call(request{Op: opNeed, Object: name})
			asked++
		}
		if l.ctx.Err() != nil {
			return nil, errors.Join(context.Cause(l.ctx), err)
		}
	}
}
