// Package wasi answers the WASI calls that language runtimes make, without giving access to anything. Its answers depend only on the
// events that were sent to the instance, so that an episode replays exactly.
package wasi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// MaxSleep is how long a guest may sleep in one call. No time really passes. It cannot be zero, because language runtimes sleep
// briefly by themselves, for example while they print a panic.
const MaxSleep = 50 * time.Millisecond

// These errors end a guest's call.
var (
	ErrSleep = errors.New("slept")
	ErrLog   = errors.New("log is full")
)

// Exit is the error that ends a call when the guest calls proc_exit. Its value is the exit status.
type Exit uint32

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", uint32(e)) }

const (
	epoch = 946684800 * time.Second // the clock starts on 2000-01-01
	tick  = time.Microsecond        // each reading advances the clock this much, so that a loop that waits for the clock ends

	callFuel = 500
	itemFuel = 10 // the fuel charged for each buffer, subscription and random word
)

type errno uint32

const (
	success      errno = 0
	errBadFile   errno = 8
	errAddress   errno = 21
	errInvalid   errno = 28
	errNoSupport errno = 52
)

// State is all that one instance can observe through WASI: its clock, its random bytes and its log.
type State struct {
	LogRoom int    // bytes that may still be written
	Log     []byte // what the running call has written

	now, slept time.Duration
	source     rand.PCG
	seeded     bool
}

// Fork returns the state for a new instance: the same clock, with a log and random bytes of its own.
func (s *State) Fork(logRoom int) State { return State{LogRoom: logRoom, now: s.now} }

// Begin starts a call into the guest: it advances the clock to elapsedMS and empties Log. Only the first call's seed is used.
func (s *State) Begin(elapsedMS, seed uint64) {
	const century = 100 * 365 * 24 * 3600 * 1000
	s.now, s.slept, s.Log = max(s.now, time.Duration(min(elapsedMS, century))*time.Millisecond), 0, nil
	if !s.seeded {
		s.source.Seed(seed, 0)
		s.seeded = true
	}
}

// A Guest is the instance that is making a WASI call.
type Guest interface {
	Memory() []byte
	Charge(fuel int64) error
}

type call struct {
	Guest
	args []uint64
}

// Call answers a call to f, whose parameters are on stack. The result replaces them.
func (s *State) Call(f Func, g Guest, stack []uint64) error {
	if err := g.Charge(callFuel); err != nil {
		return err
	}
	e, err := f.answer(s, call{g, stack})
	stack[0] = uint64(e)
	return err
}

func (c call) arg(i int) uint64 { return uint64(uint32(c.args[i])) }

func (c call) span(at, n uint64) ([]byte, bool) {
	memory := c.Memory()
	if at+n > uint64(len(memory)) {
		return nil, false
	}
	return memory[at : at+n], true
}

// put stores the low n bytes of v in the guest's memory, at the address in parameter i.
func (c call) put(i int, v, n uint64) errno {
	to, ok := c.span(c.arg(i), n)
	if !ok {
		return errAddress
	}
	var b [8]byte
	binary.LittleEndian.PutUint64(b[:], v)
	copy(to, b[:])
	return success
}

// Module is the name that guests import WASI from.
const Module = "wasi_snapshot_preview1"

// A Func is this package's implementation of one WASI function.
type Func struct {
	// Signature is the function's type, as in "iI>i": i is an i32, I is an i64, and > comes before the result.
	Signature string
	answer    func(s *State, c call) (errno, error)
}

// Lookup returns the implementation of the named function of WASI preview 1.
func Lookup(name string) (Func, bool) {
	f, ok := functions[name]
	return f, ok
}

func fails(e errno) func(*State, call) (errno, error) {
	return func(*State, call) (errno, error) { return e, nil }
}

var noFile, noSupport, succeeds = fails(errBadFile), fails(errNoSupport), fails(success)

var functions = map[string]Func{
	"args_get":          {"ii>i", succeeds},
	"args_sizes_get":    {"ii>i", (*State).noStrings},
	"environ_get":       {"ii>i", succeeds},
	"environ_sizes_get": {"ii>i", (*State).noStrings},
	"clock_time_get":    {"iIi>i", (*State).clock},
	"random_get":        {"ii>i", (*State).random},
	"fd_write":          {"iiii>i", (*State).write},
	"poll_oneoff":       {"iiii>i", (*State).poll},
	"sched_yield":       {">i", succeeds},
	"proc_exit":         {"i>", (*State).exit},

	"clock_res_get": {"ii>i", noSupport},
	"proc_raise":    {"i>i", noSupport},

	"fd_advise":               {"iIIi>i", noFile},
	"fd_allocate":             {"iII>i", noFile},
	"fd_close":                {"i>i", noFile},
	"fd_datasync":             {"i>i", noFile},
	"fd_fdstat_get":           {"ii>i", noFile},
	"fd_fdstat_set_flags":     {"ii>i", noFile},
	"fd_fdstat_set_rights":    {"iII>i", noFile},
	"fd_filestat_get":         {"ii>i", noFile},
	"fd_filestat_set_size":    {"iI>i", noFile},
	"fd_filestat_set_times":   {"iIIi>i", noFile},
	"fd_pread":                {"iiiIi>i", noFile},
	"fd_prestat_dir_name":     {"iii>i", noFile},
	"fd_prestat_get":          {"ii>i", noFile},
	"fd_pwrite":               {"iiiIi>i", noFile},
	"fd_read":                 {"iiii>i", noFile},
	"fd_readdir":              {"iiiIi>i", noFile},
	"fd_renumber":             {"ii>i", noFile},
	"fd_seek":                 {"iIii>i", noFile},
	"fd_sync":                 {"i>i", noFile},
	"fd_tell":                 {"ii>i", noFile},
	"path_create_directory":   {"iii>i", noFile},
	"path_filestat_get":       {"iiiii>i", noFile},
	"path_filestat_set_times": {"iiiiIIi>i", noFile},
	"path_link":               {"iiiiiii>i", noFile},
	"path_open":               {"iiiiiIIii>i", noFile},
	"path_readlink":           {"iiiiii>i", noFile},
	"path_remove_directory":   {"iii>i", noFile},
	"path_rename":             {"iiiiii>i", noFile},
	"path_symlink":            {"iiiii>i", noFile},
	"path_unlink_file":        {"iii>i", noFile},
	"sock_accept":             {"iii>i", noFile},
	"sock_recv":               {"iiiiii>i", noFile},
	"sock_send":               {"iiiii>i", noFile},
	"sock_shutdown":           {"ii>i", noFile},
}

func (s *State) noStrings(c call) (errno, error) { return max(c.put(0, 0, 4), c.put(1, 0, 4)), nil }

func (s *State) exit(c call) (errno, error) { return success, Exit(c.arg(0)) }

func (s *State) clock(c call) (errno, error) {
	s.now += tick
	return c.put(2, uint64(epoch+s.now), 8), nil
}

func (s *State) random(c call) (errno, error) {
	to, ok := c.span(c.arg(0), c.arg(1))
	if !ok {
		return errAddress, nil
	}
	if err := c.Charge(int64(len(to)) / 8 * itemFuel); err != nil {
		return 0, err
	}
	for b := [8]byte{}; len(to) > 0; to = to[copy(to, b[:]):] {
		binary.LittleEndian.PutUint64(b[:], s.source.Uint64())
	}
	return success, nil
}

func (s *State) write(c call) (errno, error) {
	if fd := c.arg(0); fd != 1 && fd != 2 {
		return errBadFile, nil
	}
	buffers, ok := c.span(c.arg(1), c.arg(2)*8)
	if !ok {
		return errAddress, nil
	}
	if err := c.Charge(int64(c.arg(2)) * itemFuel); err != nil {
		return 0, err
	}
	before := len(s.Log)
	for ; len(buffers) > 0; buffers = buffers[8:] {
		text, ok := c.span(uint64(binary.LittleEndian.Uint32(buffers)), uint64(binary.LittleEndian.Uint32(buffers[4:])))
		if !ok {
			return errAddress, nil
		}
		n := min(len(text), s.LogRoom)
		s.Log = append(s.Log, text[:n]...)
		s.LogRoom -= n
		if n < len(text) {
			return 0, ErrLog
		}
	}
	return c.put(3, uint64(len(s.Log)-before), 4), nil
}

// poll implements poll_oneoff by advancing the clock to the earliest timeout. No file is ever ready.
func (s *State) poll(c call) (errno, error) {
	const subscriptionSize, eventSize = 48, 32
	subscriptions, ok := c.span(c.arg(0), c.arg(2)*subscriptionSize)
	event, room := c.span(c.arg(1), eventSize)
	if !ok || !room {
		return errAddress, nil
	}
	if err := c.Charge(int64(c.arg(2)) * itemFuel); err != nil {
		return 0, err
	}
	var first []byte
	var shortest uint64
	for sub := subscriptions; len(sub) > 0; sub = sub[subscriptionSize:] {
		isClock, wait, absolute := sub[8] == 0, binary.LittleEndian.Uint64(sub[24:]), sub[40]&1 != 0
		if absolute {
			wait -= min(wait, uint64(epoch+s.now))
		}
		if isClock && (first == nil || wait < shortest) {
			first, shortest = sub, wait
		}
	}
	if first == nil {
		return errInvalid, nil
	}
	if shortest > uint64(MaxSleep-s.slept) {
		return 0, ErrSleep
	}
	s.now += time.Duration(shortest)
	s.slept += time.Duration(shortest)
	var fired [eventSize]byte
	copy(fired[:8], first)
	copy(event, fired[:])
	return c.put(3, 1, 4), nil
}
