// Package wasi answers the WASI calls that language runtimes make, without giving access to anything. Its answers
// depend only on the events that the instance was told, so that an episode replays exactly.
package wasi

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// MaxSleep is how long a guest may sleep in one call. No time really passes. Runtimes nap by themselves, for example
// while they print a panic, so it cannot be zero.
const MaxSleep = 50 * time.Millisecond

// These errors end a guest's call.
var (
	ErrSleep = errors.New("slept")
	ErrLog   = errors.New("log is full")
)

// Exit is a guest's call to proc_exit.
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

// Begin starts a call that is told this time and seed.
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

// put stores the low n bytes of v where parameter i points.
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
