package probe

import (
	"cmp"
	"context"
	"errors"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/sandbox/fence"
)

// examineImages starts a fence on an empty image, with its changes where a run would keep them.
func examineImages(ctx context.Context, backend string) Finding {
	f := Finding{Backend: cmp.Or(backend, fence.Native), Status: Passed}
	if err := startOnImage(ctx, f.Backend); errors.Is(err, fence.ErrDenied) {
		f.Status, f.Problem = Denied, err.Error()
	} else if err != nil {
		f.Status, f.Problem = Failed, err.Error()
	}
	return f
}

func startOnImage(ctx context.Context, backend string) error {
	dir, err := files.NewScratch()
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	var folders [2]string
	for i := range folders {
		if folders[i], err = dir.Make(); err != nil {
			return err
		}
		if err := fence.Give(folders[i]); err != nil {
			return err
		}
	}
	f, err := fence.Start(ctx, fence.Spec{Backend: backend, Self: true, Root: &fence.Root{Layers: folders[:1], Changes: folders[1]}})
	if err != nil {
		return err
	}
	return f.Close()
}
