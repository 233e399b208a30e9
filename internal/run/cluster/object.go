package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
