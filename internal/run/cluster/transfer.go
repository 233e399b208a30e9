package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// A download reads a job's archive from its coordinator.
type download struct {
	*lease
	size, offset int64
	chunk        []byte
}

func (d *download) Read(p []byte) (n int, err error) {
	if d.offset >= d.size {
		return 0, io.EOF
	} else if len(d.chunk) == 0 {
		_, d.chunk, err = d.call(request{Op: opRead, Offset: d.offset}, nil)
	}
	n = copy(p, d.chunk)
	d.chunk, d.offset = d.chunk[n:], d.offset+int64(n)
	return n, err
}

// upload goes on from wherever the coordinator is, which after a restart is the start. It calls free if it must wait.
func (l *lease) upload(file *os.File, free func()) error {
	size, err := file.Seek(0, io.SeekEnd)
	chunk := make([]byte, min(size, chunkBytes))
	for offset := int64(0); offset < size && err == nil; {
		n, unread := file.ReadAt(chunk, offset)
		if unread != nil && !errors.Is(unread, io.EOF) {
			return unread
		}
		r := request{Op: opWrite, Offset: offset, Last: offset+int64(n) == size}
		a, _, failed := l.try(l.ctx, r, chunk[:n])
		if failed != nil {
			free()
			a, _, err = l.call(r, chunk[:n])
		}
		offset = a.Size
	}
	return err
}

// fetch passes a supply to read. If it proves damaged, the coordinator stores it anew, for the ticket's next holder.
func (l *lease) fetch(name string, read func(io.Reader) error) error {
	o, err := l.find(name)
	if err != nil {
		return err
	} else if err = o.pass(func(r io.Reader) error { return read(expand(r)) }); err != nil {
		_, _, _ = l.call(request{Op: opNeed, Supply: name}, nil) // it fails only once the lease is over
	}
	return err
}

// find has the coordinator store what is missing.
func (l *lease) find(name string) (*object, error) {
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
			_, _, err = l.call(request{Op: opNeed, Supply: name}, nil)
			asked++
		}
		if l.ctx.Err() != nil {
			return nil, errors.Join(context.Cause(l.ctx), err)
		}
	}
}
