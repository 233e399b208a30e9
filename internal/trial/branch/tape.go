package branch

import (
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cavesson-dev/cavesson/internal/model/budget"
)

// TapeDir is the subfolder of an episode's folder that holds its tape: what a [Follower] needs beside the trace. It moves into the
// [Store] when the episode ends. A tape is only ever read by the release that wrote it, so the format has no version.
const TapeDir = "tape"

const (
	tapeFile       = "tape.gz"
	checkpointsDir = "checkpoints"
)

// CheckpointsDir returns the folder that holds the checkpoints of the episode in dir.
func CheckpointsDir(dir string) string { return filepath.Join(dir, TapeDir, checkpointsDir) }

// A Reply is a provider's complete response to one request: a successful one, or a [ChanceRejection].
type Reply struct {
	Request     string // the request's digest
	ContentType string
	Body        []byte `json:"-"`
	// Took is how long the provider took to answer, not counting failed tries.
	Took            time.Duration
	ChanceRejection *ChanceRejection `json:",omitempty"`
}

// An Exec is one finished effect in the fence: exec, files or agent. Reply is its encoded [abi.EffectReply].
type Exec struct {
	Reply []byte `json:"-"`
	Took  time.Duration
}

// An Attempt is one finished attempt effect. Reply is its encoded [abi.EffectReply].
type Attempt struct {
	Number      int
	Reply       []byte `json:"-"`
	Took        time.Duration
	Usage       budget.Usage
	Acts        string
	LeftRunning bool
}

// A Mark says that the checkpoint with this name holds the fence's files at a position, where no process was left running.
type Mark struct {
	Position
	Name string
	// Machine identifies what the fence showed of its machine. Only where that is the same do the files make the same world.
	Machine string
}

// A Note is what is kept of an agent that runs its commands again: a message to the model, or a fingerprint of the world.
type Note struct {
	Key  string
	Body []byte `json:"-"`
}

// A TapeWriter records an episode. It is safe for concurrent use, and its methods do nothing on a nil writer. A failure spoils the tape,
// and never the episode: those who follow a spoilt tape only pay more.
type TapeWriter struct {
	mu     sync.Mutex
	file   *os.File
	packed *gzip.Writer
	seal   sealer
	err    error
	size   int // the raw bytes of its records
}

// CreateTape starts the tape of the episode in dir. secrets are the values that are forwarded into its fence.
func CreateTape(dir string, secrets []string) (*TapeWriter, error) {
	if err := os.MkdirAll(CheckpointsDir(dir), 0o755); err != nil {
		return nil, err
	}
	seal, err := newSealer(secrets)
	if err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, TapeDir, tapeFile))
	if err != nil {
		return nil, err
	}
	packed, _ := gzip.NewWriterLevel(file, gzip.BestSpeed) // this fails only for an invalid level
	return &TapeWriter{file: file, packed: packed, seal: seal}, nil
}

// AddReply records a model's reply.
func (w *TapeWriter) AddReply(r Reply) { w.add(tapeRecord{Reply: &r}) }

// AddTool records the built-in agent's account of its next command.
func (w *TapeWriter) AddTool(account []byte) {
	if w != nil {
		w.add(tapeRecord{Tool: w.seal.seal(account)})
	}
}

// AddExec records the next effect in the fence.
func (w *TapeWriter) AddExec(e Exec) { w.add(tapeRecord{Exec: &e}) }

// AddAttempt records an attempt effect.
func (w *TapeWriter) AddAttempt(a Attempt) { w.add(tapeRecord{Attempt: &a}) }

// AddMark records a checkpoint.
func (w *TapeWriter) AddMark(m Mark) { w.add(tapeRecord{Mark: &m}) }

// AddNote records a note.
func (w *TapeWriter) AddNote(n Note) { w.add(tapeRecord{Note: &n}) }

func (w *TapeWriter) add(r tapeRecord) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.size += len(*r.raw())
	if w.size > maxTapeBytes { // no reader would take it, so it would only fill the disk
		w.err = errors.New("the tape is too large")
	}
	if w.err == nil {
		w.err = r.write(w.packed)
	}
}

// Close ends the tape. After a failed write it leaves out gzip's checksum, so that no reader takes the tape for whole.
func (w *TapeWriter) Close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_ = w.packed.Close()
	}
	_ = w.file.Close()
	w.err = os.ErrClosed
}

// A tape is a recorded episode's tape in memory.
type tape struct {
	replies  map[string][]Reply // by request, in order, since an episode that repeats a request wants another reply
	tools    [][]byte
	execs    []Exec
	attempts map[int]*Attempt
	marks    []Mark
	notes    map[string][][]byte
}

// readTape reads the tape of the episode in dir. Its tools are still sealed.
func readTape(dir string) (*tape, error) {
	t := &tape{replies: map[string][]Reply{}, attempts: map[int]*Attempt{}, notes: map[string][][]byte{}}
	return t, eachRecord(dir, func(r tapeRecord) {
		switch {
		case r.Reply != nil:
			t.replies[r.Reply.Request] = append(t.replies[r.Reply.Request], *r.Reply)
		case r.Exec != nil:
			t.execs = append(t.execs, *r.Exec)
		case r.Attempt != nil:
			t.attempts[r.Attempt.Number] = r.Attempt
		case r.Mark != nil:
			t.marks = append(t.marks, *r.Mark)
		case r.Note != nil:
			t.notes[r.Note.Key] = append(t.notes[r.Note.Key], r.Note.Body)
		default:
			t.tools = append(t.tools, r.Tool)
		}
	})
}

// latestMark returns the last checkpoint that is not after a position, or the zero Mark.
func (t *tape) latestMark(at Position) (latest Mark) {
	for _, m := range t.marks {
		if at.Covers(m.Position) {
			latest = m
		}
	}
	return latest
}

// LatestMark returns the last checkpoint of the episode in dir that is not after a position, or the zero Mark.
func LatestMark(dir string, at Position) (Mark, error) {
	var t tape // with the marks alone
	err := eachRecord(dir, func(r tapeRecord) {
		if r.Mark != nil {
			t.marks = append(t.marks, *r.Mark)
		}
	})
	if err != nil {
		return Mark{}, err
	}
	return t.latestMark(at), nil
}
