package cluster

import (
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

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/task/image"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

var errNoObject = errors.New("it is not in the object store")

// An object is read a chunk at a time. The store's own reader makes a consumer, and whoever may make one can have it
// deliver to any subject.
//
// Nothing in a store is believed unchecked. A server answers to whichever subject a request names, so a worker can have
// it copy a stored message to another's place, though it cannot write one of its own.
type object struct {
	ctx    context.Context
	info   *jetstream.ObjectInfo
	stream jetstream.Stream
	next   uint64
	chunks uint32
	chunk  []byte
}

func streamOf(r Role) string { return "OBJ_" + bucketOf(r) }

func findObject(ctx context.Context, js jetstream.JetStream, r Role, name string) (*object, error) {
	o := &object{ctx: ctx, next: 1}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	store, err := js.ObjectStore(ctx, bucketOf(r))
	if err == nil {
		o.info, err = store.GetInfo(ctx, name)
	}
	if errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrBadObjectMeta) || err == nil && (o.info.Name != name || o.info.Bucket != bucketOf(r)) {
		return nil, errNoObject
	} else if err == nil {
		o.stream, err = js.Stream(ctx, streamOf(r))
	}
	return o, err
}

// pass gives the object to read, and then checks it against its digest.
func (o *object) pass(read func(io.Reader) error) error {
	sum := sha256.New()
	from := io.TeeReader(o, sum)
	if err := read(from); err != nil {
		return err
	} else if _, err := io.Copy(io.Discard, from); err != nil {
		return err
	} else if want, err := jetstream.DecodeObjectDigest(o.info.Digest); err != nil || !bytes.Equal(want, sum.Sum(nil)) {
		return fmt.Errorf("the object %s does not match its digest", o.info.Name)
	}
	return nil
}

func (o *object) Read(p []byte) (int, error) {
	if len(o.chunk) == 0 {
		if o.chunks == o.info.Chunks {
			return 0, io.EOF
		}
		ctx, cancel := context.WithTimeout(o.ctx, 30*time.Second)
		defer cancel()
		m, err := o.stream.GetMsg(ctx, o.next, jetstream.WithGetMsgSubject("$O."+o.info.Bucket+".C."+o.info.NUID))
		if err != nil {
			return 0, fmt.Errorf("reading the object %s: %w", o.info.Name, err)
		}
		o.chunk, o.next, o.chunks = m.Data, m.Sequence+1, o.chunks+1
	}
	n := copy(p, o.chunk)
	o.chunk = o.chunk[n:]
	return n, nil
}

// storeObject leaves an object that is whole as it is.
func storeObject(ctx context.Context, js jetstream.JetStream, r Role, name string, write supply) error {
	if o, err := findObject(ctx, js, r, name); err == nil && o.pass(func(io.Reader) error { return nil }) == nil {
		return nil
	}
	// Put would believe what stands in the object's place, and delete the chunks that it names.
	stream, err := js.Stream(ctx, streamOf(r))
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSubject(metaSubject(bucketOf(r), name)))
	}
	if err != nil {
		return err
	}
	store, err := js.ObjectStore(ctx, bucketOf(r))
	if err != nil {
		return err
	}
	from, to := io.Pipe()
	written := make(chan error)
	go func() { written <- to.CloseWithError(write(to)) }()
	_, err = store.Put(ctx, jetstream.ObjectMeta{Name: name, Opts: &jetstream.ObjectMetaOptions{ChunkSize: chunkBytes}}, fullReads{from})
	return errors.Join(err, from.Close(), <-written)
}

func metaSubject(bucket, name string) string {
	return "$O." + bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
}

// fullReads keeps chunks whole: the store makes one of each read.
type fullReads struct{ io.Reader }

func (r fullReads) Read(p []byte) (n int, err error) {
	for got := 0; n < len(p) && err == nil; n += got {
		got, err = r.Reader.Read(p[n:])
	}
	return n, err
}

// A supply writes an object that many jobs may need. It is named by a digest, and stored when a worker first lacks it.
type supply func(io.Writer) error

// treeDir holds a tree's files in its archive, whose about is their manifest.
const treeDir = "files"

func (t *ticket) offer(digest string, s supply) string {
	t.supplies[digest] = s
	return digest
}

// offerFiles offers a copy, never the source: a .git folder there has the whole history.
func (t *ticket) offerFiles(dir string, files workspace.Manifest) string {
	if len(files) == 0 {
		return ""
	}
	return t.offer(files.Digest(), t.c.treeSupply(func(dst string) error { return workspace.Copy(dir, dst, files) }, files))
}

// treeSupply packs what stage puts into an empty folder. files lists that, if it is known.
func (c *Coordinator) treeSupply(stage func(dst string) error, tree workspace.Manifest) supply {
	return func(w io.Writer) error {
		dir, err := c.scratch.Make()
		if err != nil {
			return err
		}
		defer func() { _ = files.RemoveAll(dir) }() // what stays is removed with the whole scratch folder
		staged, listed := filepath.Join(dir, treeDir), slices.Clone(tree)
		if err = os.Mkdir(staged, 0o755); err == nil {
			err = stage(staged)
		}
		if err == nil && tree == nil {
			listed, err = workspace.Scan(staged)
		}
		if err != nil {
			return err
		}
		for i := range listed {
			listed[i].Made = false
		}
		return pack(w, listed, dir, treeDir)
	}
}

func bytesSupply(data []byte) supply {
	return func(w io.Writer) error {
		return compress(w, func(w io.Writer) error { _, err := w.Write(data); return err })
	}
}

func layerSupply(dir string) supply {
	return func(w io.Writer) error {
		return compress(w, func(w io.Writer) error { return image.WriteLayer(w, dir) })
	}
}

// provide stores one of the ticket's supplies, and answers once that is over, which may be after the worker has asked again.
func (t *ticket) provide(name string, reply func(answer, []byte)) error {
	write := t.supplies[name]
	if write == nil {
		return breached("it asked for %.100q, which is no part of its job", name)
	}
	c, role := t.c, t.role
	c.tasks.Go(func() {
		_, err, _ := c.uploads.Do(string(role)+name, func() (any, error) { return nil, storeObject(c.ctx, c.js, role, name, write) })
		if err != nil && c.ctx.Err() == nil {
			c.note("Storing files for a worker: %v", err)
		}
		reply(answer{}, nil)
	})
	return nil
}
