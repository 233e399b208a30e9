package branch

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

// Copy makes the episode in the folder from c's own, in the folder to. c's course must have no parting. The copy gets the trace that
// c would have written, with its own header, clock, notes and fuel, and it gets no tape.
func Copy(from, to string, c Candidate, course *Course, secrets secret.Set) error {
	err := files.CopyTree(from, to, TapeDir, AttemptsDir, trace.File)
	if err != nil {
		return err
	}
	for i, attempt := range course.Attempts {
		if err := Copy(AttemptDir(from, i+1), AttemptDir(to, i+1), c, attempt, secrets); err != nil {
			return err
		}
	}
	file, err := os.Open(filepath.Join(from, trace.File))
	if err != nil {
		return err
	}
	defer file.Close()
	recorded, err := trace.NewReader(file)
	if err != nil {
		return err
	}
	own, err := trace.Create(filepath.Join(to, trace.File))
	if err != nil {
		return err
	}
	return errors.Join(rewriteTrace(recorded, own, c, course.Calls, secrets), own.Close())
}

// rewriteTrace copies a trace, with the results in calls in place of the recorded hooks'. Closing own reports any failed write.
func rewriteTrace(recorded *trace.Reader, own *trace.Writer, c Candidate, calls []Call, secrets secret.Set) error {
	_ = own.Write(trace.Record{Type: trace.TypeHeader, Header: trace.NewHeader(c.Module)})
	var ownResult, subAgentResult *result // those of the latest events, which follow the events' effects
	for {
		line, err := recorded.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		r, pending := line, &ownResult
		if line.SubAgent != nil {
			r, pending = line.SubAgent, &subAgentResult
		}
		if *pending != nil && r.EffectCall == nil && r.EffectReply == nil {
			due := (*pending).whole(r.Decision)
			due.Log = secrets.Redact(due.Log)
			if line.SubAgent != nil {
				due = *trace.InSubAgent(due)
			}
			_ = own.Write(due)
			*pending = nil
		}
		if r.Event != nil {
			if len(calls) == 0 {
				return errors.New("the recorded trace has changed")
			}
			calls[0].setClock(r.Event)
			if r.Event.Start != nil {
				r.Event.Start.Memory = c.Memory
			}
			*pending, calls = calls[0].result, calls[1:]
		}
		if r.Decision == nil {
			line.Exact = nil // Write makes it anew
			_ = own.Write(*line)
		}
	}
}
