package limit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Mode says whether a limit was enforced or only watched.
type Mode string

// The values of Mode.
const (
	Enforced Mode = "enforced" // the fence could not go past the limit
	Watched  Mode = "watched"  // the fence's use was sampled, so it could briefly go past the limit
)

// Use is one limit, how it was applied, and the most that the fence used.
type Use[T int64 | float64] struct {
	Limit T    `json:"limit"`
	Mode  Mode `json:"mode"`
	Peak  T    `json:"peak,omitempty"` // 0 if unknown, as when the fence ended before the first sample
}

// saw updates Peak with a measurement, and reports whether the measurement is over the limit.
func (u *Use[T]) saw(n T) (passed bool) {
	u.Peak = max(u.Peak, n)
	return n > u.Limit
}

// Report describes a fence's limits and its use of them. Sizes are in bytes.
type Report struct {
	Memory    Use[int64]   `json:"memory"`
	Processes Use[int64]   `json:"processes"`
	CPU       Use[float64] `json:"cpu"`
	Disk      Use[int64]   `json:"disk"`
	Output    Use[int64]   `json:"output"`
	// Exceeded names the first limit that was passed, if any. A command may have ended by itself before the fence was
	// closed for it, so this can be set although Run returned no error.
	Exceeded string `json:"exceeded,omitempty"`
	// OOMKills counts the processes that were killed at the limit on memory. The fence went on without them.
	OOMKills int64 `json:"oom_kills,omitempty"`
	// StarvedMS is how long the fence waited for processors that other programs were using.
	StarvedMS int64 `json:"starved_ms,omitempty"`
	// MachineFault is the message for a fence that was closed because the machine ran out of disk or memory. See [Report.Err].
	MachineFault string `json:"machine_fault,omitempty"`
	// NearlyFull is true if a disk had less room than the limit allows, and so little that it could have filled up between two samples.
	NearlyFull bool `json:"nearly_full,omitempty"`

	earlierKills int64  // the part of OOMKills that [Guard.Continue] has added
	shortDisk    string // a writable folder whose disk had less room than the limit allows
}

// Err returns an error if the machine ran out of disk or memory, in which case the outcome of the fenced work means nothing.
// Sampling can miss a full disk, so if the disk had less room than the limit, Err also searches output, which may be nil, for "no
// space left on device". Anything can print that, so it counts only if the disk was nearly full, or beside the word "fallocate",
// since a request for more than the disk has can fail without taking any room.
func (r Report) Err(output io.Reader) error {
	if r.MachineFault != "" {
		return errors.New(r.MachineFault)
	}
	if r.shortDisk == "" || r.Disk.Peak > r.Disk.Limit || output == nil {
		return nil
	}
	phrases := []string{"no space left on device"}
	if !r.NearlyFull {
		phrases = append(phrases, "fallocate")
	}
	complained, err := mentionsAll(output, phrases)
	if err != nil {
		return err
	}
	if complained {
		return fmt.Errorf("a command said that the disk was full, and the one that holds %s had less room than the limit of %s; "+
			"make room, or set TMPDIR, and run again with --resume; or start a new run with a lower --max-disk", r.shortDisk, size(r.Disk.Limit))
	}
	return nil
}

// mentionsAll reports whether a stream holds each of some short, lower-case phrases, in any case. It modifies phrases.
func mentionsAll(r io.Reader, phrases []string) (bool, error) {
	const overlap = 100
	var window bytes.Buffer
	for {
		_, err := io.CopyN(&window, r, 64<<10)
		lower := bytes.ToLower(window.Bytes())
		phrases = slices.DeleteFunc(phrases, func(phrase string) bool { return bytes.Contains(lower, []byte(phrase)) })
		if len(phrases) == 0 {
			return true, nil
		}
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		window.Next(window.Len() - overlap) // Keep the last bytes, which may be the start of a phrase.
	}
}

func newReport(l Limits) Report {
	return Report{
		Memory:    Use[int64]{Limit: l.MemoryBytes, Mode: Watched},
		Processes: Use[int64]{Limit: int64(l.Processes), Mode: Watched},
		CPU:       Use[float64]{Limit: l.CPUs, Mode: Watched},
		Disk:      Use[int64]{Limit: l.DiskBytes, Mode: Watched},
		Output:    Use[int64]{Limit: l.OutputBytes, Mode: Enforced},
	}
}

// A sample is one measurement of a fence. A field that is zero was not measured.
type sample struct {
	memory, processes, disk, output int64
	cpus                            float64
	// oomKills and starved are totals since the fence started: processes killed for memory, and time spent waiting for a processor.
	oomKills int64
	starved  time.Duration

	outOfMemory        bool // the fence passed its memory limit, and killing a process does not let it go on
	outOfProcesses     bool // the kernel refused a new process, although the count never passed the limit
	machineOutOfMemory bool // a process was killed though the fence was within its limit
	// fullDisk names a writable folder whose disk is full, and shortDisk one whose disk has less room than the limit allows.
	fullDisk, shortDisk string
	nearlyFull          bool // see [Report.NearlyFull]
}

func (r *Report) add(s sample) {
	r.CPU.saw(s.cpus)
	r.Memory.saw(s.memory)
	r.OOMKills = max(r.OOMKills, r.earlierKills+s.oomKills)
	r.StarvedMS = max(r.StarvedMS, s.starved.Milliseconds())
	if s.outOfMemory {
		r.exceed(size(r.Memory.Limit)+" of memory", "memory")
	}
	if r.Processes.saw(s.processes) || s.outOfProcesses {
		r.exceed(fmt.Sprint(r.Processes.Limit, " processes and threads"), "processes")
	}
	if r.Disk.saw(s.disk) {
		r.exceed(size(r.Disk.Limit)+" of disk", "disk")
	}
	if r.Output.saw(s.output) {
		r.exceed(size(r.Output.Limit)+" of output", "output")
	}
	if s.shortDisk != "" {
		r.shortDisk, r.NearlyFull = s.shortDisk, r.NearlyFull || s.nearlyFull
	}
	switch {
	case r.Exceeded != "" || r.MachineFault != "": // Keep the first reason for which the fence was closed.
	case s.fullDisk != "":
		r.MachineFault = fmt.Sprintf("the disk that holds %s was full; make room, or set TMPDIR, and run again with --resume", s.fullDisk)
	case s.machineOutOfMemory:
		r.MachineFault = "the machine ran out of memory, and killed a process in the fence; lower --jobs, and run again with --resume"
	}
}

func (r *Report) exceed(limit, flag string) {
	if r.Exceeded == "" {
		r.Exceeded = fmt.Sprintf("the fence passed its limit of %s; --max-%s raises it", limit, flag)
	}
}

func size(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if one := int64(1) << (30 - 10*i); n >= one {
			return fmt.Sprintf("%.4g %s", float64(n)/float64(one), unit)
		}
	}
	return fmt.Sprint(n, " bytes")
}
