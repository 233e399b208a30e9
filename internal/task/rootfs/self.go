package rootfs

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
	"github.com/cavesson-dev/cavesson/internal/task/workspace"
)

// LoadsSelf asks the site's own loader, in a fence, whether it has the libraries of a cavesson that is not static.
func (s *RootFS) LoadsSelf(ctx context.Context, backend string) (loads bool, err error) {
	top, err := files.NewScratch()
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, top.Close()) }()
	dir, err := top.Make()
	if err != nil {
		return false, err
	}
	c, err := s.NewCopy(ctx, dir, "", workspace.Changes{})
	if err != nil {
		return false, err
	}
	if err := c.Give(); err != nil {
		return false, err
	}
	c.Spec.Self = true
	f, err := sandbox.Config{Backend: backend}.Start(ctx, c.Spec)
	if err != nil {
		return false, err
	}
	defer f.Close()
	ctx, cancel := f.WithTimeoutCause(ctx, time.Minute, errors.New("the image's loader did not answer"))
	defer cancel()
	listing := text.NewCappedBuffer(64 << 10)
	exit, err := f.Run(ctx, fence.Command{Args: []string{fence.Self}, Env: s.With([]string{"LD_TRACE_LOADED_OBJECTS=1"}), Stdout: listing, Stderr: listing})
	return exit == 0 && !strings.Contains(listing.String(), "not found"), err
}
