package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/cavesson-dev/cavesson/internal/base/hostid"
	"github.com/cavesson-dev/cavesson/internal/sandbox"
	"github.com/cavesson-dev/cavesson/internal/task/rootfs"
)

// RestoreBeforeStart gives into the checkpoint's workspace or upper layer. into must be fresh from NewCopy, with the same earlier work
// as the recorded copy had. After an error it is of no use.
func (c *Checkpoint) RestoreBeforeStart(ctx context.Context, into *rootfs.Copy) error {
	if err := c.restoreFiles(ctx, into); err != nil {
		return fmt.Errorf("restoring a checkpoint: %w", err)
	}
	return nil
}

func (c *Checkpoint) restoreFiles(ctx context.Context, into *rootfs.Copy) error {
	if c.listing.Image != (into.Spec.Root != nil) {
		return errors.New("it was taken in another kind of file system")
	}
	mapped := true
	for _, top := range c.listing.tops() {
		top.each(func(e *entry) { mapped = mapped && e.IsMapped() })
	}
	if !mapped {
		return errors.New("its files belong to users that a fence on this machine cannot have")
	}
	p, err := openOnHost(into.Dir(), "")
	if err != nil {
		return err
	}
	defer p.top.Close()
	b := &builder{ctx: ctx, store: c.store, top: p.top}
	if err := b.build(c.listing.Files, p.hidesWrites); err != nil {
		return err
	}
	into.Restored, into.RestoredFrom = b.touched, string(c.store)
	return nil
}

// RestoreInFence gives f the checkpoint's folders in memory and its history. f must have been started with a copy that
// [Checkpoint.RestoreBeforeStart] has filled, and nothing may have run in it. After an error it is of no use.
func (c *Checkpoint) RestoreInFence(ctx context.Context, f *sandbox.Fence) error {
	if err := c.restoreMemory(ctx, f); err != nil {
		return fmt.Errorf("restoring a checkpoint: %w", err)
	}
	f.Continue(c.header.History)
	return nil
}

func (c *Checkpoint) restoreMemory(ctx context.Context, f *sandbox.Fence) error {
	root, err := openRoot(f)
	if err != nil {
		return err
	}
	defer root.Close()
	restored := 0
	for _, mount := range f.Places() {
		top := c.listing.Memory[mount.Target]
		if mount.Source != "" || top == nil {
			continue
		}
		p, err := openInMemory(root, mount.Target)
		if err != nil {
			return err
		}
		b := &builder{ctx: ctx, store: c.store, top: p.top, fence: f}
		err = asFenceRoot(func() error { return b.build(top, true) })
		_ = p.top.Close()
		if err != nil {
			return fmt.Errorf("in %s: %w", mount.Target, err)
		}
		restored++
	}
	if restored < len(c.listing.Memory) {
		return errors.New("it was taken in a fence with other folders in memory")
	}
	return nil
}

// asFenceRoot calls do on a thread whose new files belong to root inside a fence. A fence's tmpfs takes no file of the host's root,
// who has no id there. The thread keeps its capabilities.
func asFenceRoot(do func() error) error {
	if os.Geteuid() != 0 { // We are that user already.
		return do()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var capabilities [2]unix.CapUserData
	if err := unix.Capget(&header, &capabilities[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	// These two calls report no errors. If they have no effect, do fails. A thread can always go back to its own ids.
	uid, gid := hostid.Current().Root()
	_, _ = unix.Setfsgid(gid), unix.Setfsuid(uid)
	defer func() { _, _ = unix.Setfsuid(0), unix.Setfsgid(os.Getegid()) }()
	if err := unix.Capset(&header, &capabilities[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	return do()
}
