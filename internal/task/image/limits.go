package image

import (
	"context"
	"errors"
	"io"
)

// limits bound what all of an image's layers write, with what later ones remove. A sparse file counts in full.
var limits = struct {
	bytes   int64
	entries int
}{64 << 30, 2_000_000}

var errTooLarge = errors.New("it passes the limit of 64 GiB or 2,000,000 entries; use a smaller image")

// A guarded reader fails once its context has ended, or it has given more than a limit.
type guarded struct {
	io.Reader
	ctx  context.Context
	left *int64
}

func (g guarded) Read(p []byte) (int, error) {
	if g.ctx.Err() != nil {
		return 0, context.Cause(g.ctx)
	}
	n, err := g.Reader.Read(p)
	if *g.left -= int64(n); *g.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}
