package transcript

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

type reader struct {
	*Transcript
	conversations map[string]*conversation
	event         *abi.Event // the latest event, which the next decision answers
	call          *Call      // the tool call that the latest event is about, if any
	work          *EffectCall
	params        abi.ModelParams   // the model parameters that the start hook set
	task          *Entry            // the instruction, which the agent may wrap in words of its own
	early         map[string]*Entry // by id, the tool calls that ran before their reply had finished streaming
	subAgent      *reader           // of the harness's sub-agent that is running, or nil
}

func newReader(t *Transcript) *reader {
	return &reader{Transcript: t, conversations: map[string]*conversation{}, event: new(abi.Event), early: map[string]*Entry{}}
}

// Read returns a trace's transcript. A cut, damaged or empty trace gives what it holds, with Damage set. The error is only for I/O.
func Read(from io.Reader) (*Transcript, error) {
	r := newReader(new(Transcript))
	source := &errorRecorder{Reader: from}
	err := r.read(source)
	switch {
	case source.err != nil:
		return nil, source.err
	case !errors.Is(err, io.EOF):
		r.Damage = err.Error()
	case r.End == nil:
		r.Damage = "the trace stops before the episode's end"
	}
	r.Entries = slices.DeleteFunc(r.Entries, func(e *Entry) bool { return e.merged })
	return r.Transcript, nil
}

// Open reads the trace in an episode's folder. A missing trace only sets Damage, since a trial can fail before its episode starts.
func Open(dir string) (*Transcript, error) {
	path := filepath.Join(dir, trace.File)
	if info, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return &Transcript{Damage: "this trial has no trace"}, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(file)
}

// An errorRecorder remembers its reader's error, so that a failed read can be told from a damaged trace.
type errorRecorder struct {
	io.Reader
	err   error
	bytes int64 // read so far
}

func (w *errorRecorder) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.bytes += int64(n)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func (r *reader) read(from *errorRecorder) error {
	records, err := trace.NewReader(from)
	if err != nil {
		return err
	}
	r.Harness = records.Header.Harness
	if m := records.Header.Manifest; m != nil && len(m.Tools) > 0 {
		r.add(&Entry{Kind: Settings, Hook: abi.HookStart, Settings: &SettingsChange{Tools: m.Tools}})
	}
	for {
		record, err := records.Next()
		if err != nil {
			return err
		}
		if from.bytes > maxWholeBytes {
			shorten(record)
		}
		r.onRecord(record)
	}
}

func (r *reader) onRecord(record *trace.Record) {
	if record.Log != "" {
		r.addAction(&Entry{Kind: Log, Text: record.Log})
	}
	switch {
	case record.Event != nil:
		r.onEvent(record.Event)
	case record.Decision != nil:
		r.onDecision(record.Decision)
	case record.Fault != nil:
		r.addAction(&Entry{Kind: Fault, Fault: record.Fault})
	case record.EffectCall != nil:
		r.work = &EffectCall{Call: record.EffectCall}
		r.addAction(&Entry{Kind: Effect, Effect: r.work})
	case record.EffectReply != nil && r.work != nil:
		r.work.Reply = record.EffectReply
	case record.Prompt != nil:
		r.onPrompt(record.Prompt)
	case record.Aside != nil:
		a := record.Aside
		c := r.conversation(cmp.Or(a.Conversation, SideRequests))
		r.addReply(c, a.Reply, &Answer{InputTokens: a.InputTokens, OutputTokens: a.OutputTokens})
	case record.SubAgent != nil:
		r.onSubAgent(record.SubAgent)
	case record.End != nil:
		r.End = record.End
	}
}

func (r *reader) onEvent(e *abi.Event) {
	r.event, r.call, r.work = e, nil, nil
	c := r.conversation(e.Conversation)
	switch {
	case e.Start != nil:
		r.task = r.add(&Entry{Kind: Message, Role: abi.RoleUser, Text: e.Start.Instruction, Unsent: true})
	case e.BeforeModel != nil:
		r.onRequest(c, e.BeforeModel)
	case e.AfterModel != nil:
		m := e.AfterModel
		answer := &Answer{m.Finish, m.Error, int64(m.InputTokens), int64(m.OutputTokens), c.params}
		r.addReply(c, *cmp.Or(m.Reply, new(abi.Message)), answer)
	case e.BeforeTool != nil:
		r.call = r.findCall(c, &c.toRun, e.BeforeTool)
		if r.call.ByHarness && r.call.ID == e.BeforeTool.ID { // only the agent knows the kind of its tools
			r.call.ToolCall = *e.BeforeTool
		}
		if e.SubAgent { // the trace lacks a sub-agent's requests, so its next reply shows that the output was sent
			c.outputs = append(c.outputs, r.call)
		}
	case e.AfterTool != nil && e.AfterTool.Call != nil:
		r.call = r.findCall(c, &c.toFinish, e.AfterTool.Call)
		r.call.Output, r.call.ExitCode = &e.AfterTool.Output, &e.AfterTool.ExitCode
	}
}

func (r *reader) onPrompt(p *trace.Prompt) {
	e := &Entry{Kind: Prompt, Role: abi.RoleSystem, Text: p.System}
	if p.Edited != nil {
		e.Text, e.Original, e.Hook = *p.Edited, &p.System, abi.HookStart
	}
	r.conversation(p.Conversation).system = e.Text
	if e.Text != "" || e.Original != nil {
		r.addUnsent(r.conversation(p.Conversation), e)
	}
}

func (r *reader) add(e *Entry) *Entry {
	e.Conversation, e.Turn = cmp.Or(e.Conversation, r.event.Conversation, abi.MainConversation), r.event.Turn
	r.Entries = append(r.Entries, e)
	return e
}

// addAction adds an entry for something that the harness did in the current hook.
func (r *reader) addAction(e *Entry) *Entry {
	e.Hook = r.event.Hook
	return r.add(e)
}

// addUnsent adds an entry to conversation c, marked as not yet sent to the model until c's next model call is answered.
func (r *reader) addUnsent(c *conversation, e *Entry) *Entry {
	e.Conversation, e.Unsent = c.name, true
	c.unsent = append(c.unsent, e)
	return r.add(e)
}
