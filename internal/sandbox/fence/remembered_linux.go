package fence

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cavesson-dev/cavesson/internal/sandbox/firstprocess"
)

// This file has what a checkpoint needs in order to find all that commands have left in a fence, and to put it into another.

// ipcCalls make objects that outlive their process and are not files: System V's, and POSIX message queues.
var ipcCalls = []string{"shmget", "semget", "msgget", "ipc", "mq_open"}

var linkCalls = []string{"link", "linkat"}

// HardLinks returns how often commands have tried to make a hard link. The count is right if [Fence.CheckNoIPC] returns nil.
func (f *Fence) HardLinks() int64 { return f.links.Load() }

// Places returns the mounts in which commands can write, apart from an image's root.
func (f *Fence) Places() []Place { return slices.Clone(f.places) }

func (l layout) places() (places []Place) {
	for _, n := range l.named {
		if n.Kind == firstprocess.Folder || n.Kind == firstprocess.Pin || n.TestsOnly {
			continue
		}
		places = slices.DeleteFunc(places, func(covered Place) bool { return covered.Target == n.Path })
		if isWritable(n) {
			places = append(places, Place{Target: n.Path, Source: n.Source})
		}
	}
	return places
}

// CheckNoIPC returns an error if commands may have left shared memory, semaphores or message queues that are not files.
func (f *Fence) CheckNoIPC() error {
	if err := f.interception.err; err != nil {
		return fmt.Errorf("cannot tell whether a command has left an IPC object: %w", err)
	}
	if f.usedIPC.Load() {
		return errors.New("a command has used System V IPC or a POSIX message queue")
	}
	return nil
}

// NoteSecondUser sets [Policy.SecondUser] to the name of a call that failed in an earlier fence, unless that is "".
func (f *Fence) NoteSecondUser(call string) {
	if call != "" {
		f.secondUser.CompareAndSwap(nil, &call)
	}
}

// Transfer has the first process copy bytes from one open file to another, at their present offsets. What it writes to a folder in
// memory counts towards the fence's limit, whereas a cgroup would charge our own writes to us.
func (f *Fence) Transfer(ctx context.Context, to, from *os.File, bytes int64) error {
	request := firstprocess.Request{Chore: &firstprocess.Chore{Kind: firstprocess.Transfer, Bytes: bytes}}
	result, err := f.call(ctx, request, &streams{fds: [3]int{int(from.Fd()), int(to.Fd()), int(to.Fd())}})
	if err == nil && result.Errno != 0 {
		return result.Errno
	}
	return err
}
