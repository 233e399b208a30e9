package transcript

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/abi"
	"github.com/cavesson-dev/cavesson/internal/model/history"
	"github.com/cavesson-dev/cavesson/internal/trace"
)

type reader struct {
	*Transcript
	conversations map[string]*conversation
	event         *abi.Event // the latest, which a decision answers
	call          *Call      // the one that event is about
	work          *Work
	params        abi.ModelParams   // from the start hook
	task          *Entry            // the instruction, which the agent may wrap in words of its own
	early         map[string]*Entry // by id, calls that ran while their reply was still streaming
}

// Read tells as much as the trace holds: one that is cut, damaged or empty gives a story with Damage. The error is for
// a failure of from itself.
func Read(from io.Reader) (*Transcript, error) {
	r := &reader{Transcript: new(Transcript), conversations: map[string]*conversation{}, event: new(abi.Event), early: map[string]*Entry{}}
	source := &watched{Reader: from}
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

// Open reads the trace in an episode's folder. It takes a missing one for empty: a trial can fail before its episode starts.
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

// watched tells a failed read from a damaged trace.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func (r *reader) read(from io.Reader) error {
	records, err := trace.NewReader(from)
	if err != nil {
		return err
	}
	r.Harness = records.Header.Harness
	if m := records.Header.Manifest; m != nil && len(m.Tools) > 0 {
		r.add(&Entry{Kind: Settings, Hook: abi.HookStart, Settings: &Setup{Tools: m.Tools}})
	}
	for {
		record, err := records.Next()
		if err != nil {
			return err
		}
		r.record(record)
	}
}

func (r *reader) record(record *trace.Record) {
	if record.Log != "" {
		r.act(&Entry{Kind: Log, Text: record.Log})
	}
	switch {
	case record.Event != nil:
		r.told(record.Event)
	case record.Decision != nil:
		r.decided(record.Decision)
	case record.Fault != nil:
		r.act(&Entry{Kind: Fault, Fault: record.Fault})
	case record.EffectCall != nil:
		r.work = &Work{Call: record.EffectCall}
		r.act(&Entry{Kind: Effect, Effect: r.work})
	case record.EffectReply != nil && r.work != nil:
		r.work.Reply = record.EffectReply
	case record.Prompt != nil:
		r.prompt(record.Prompt)
	case record.Aside != nil:
		a := record.Aside
		c := r.conversation(cmp.Or(a.Conversation, SideRequests))
		c.sent()
		r.reply(c, a.Reply, &Answer{InputTokens: a.InputTokens, OutputTokens: a.OutputTokens})
	case record.End != nil:
		r.End = record.End
	}
}

func (r *reader) told(e *abi.Event) {
	r.event, r.call, r.work = e, nil, nil
	c := r.conversation(e.Conversation)
	switch {
	case e.Start != nil:
		r.task = r.add(&Entry{Kind: Message, Role: abi.RoleUser, Text: e.Start.Instruction, Unsent: true})
	case e.BeforeModel != nil:
		r.request(c, e.BeforeModel)
	case e.AfterModel != nil:
		m := e.AfterModel
		c.sent()
		r.reply(c, *cmp.Or(m.Reply, new(abi.Message)), &Answer{m.Finish, m.Error, int64(m.InputTokens), int64(m.OutputTokens), c.params})
	case e.BeforeTool != nil:
		r.call = r.hooked(c, &c.toRun, e.BeforeTool)
		if e.SubAgent { // whose requests the trace does not hold
			c.outputs = append(c.outputs, r.call)
		}
	case e.AfterTool != nil && e.AfterTool.Call != nil:
		r.call = r.hooked(c, &c.toFinish, e.AfterTool.Call)
		r.call.Output, r.call.ExitCode = &e.AfterTool.Output, &e.AfterTool.ExitCode
	}
}

func (r *reader) prompt(p *trace.Prompt) {
	e := &Entry{Kind: Prompt, Role: abi.RoleSystem, Text: p.System}
	if p.Edited != nil {
		e.Text, e.Original, e.Hook = *p.Edited, &p.System, abi.HookStart
	}
	if e.Text != "" || e.Original != nil {
		r.send(r.conversation(p.Conversation), e)
	}
}

func (r *reader) add(e *Entry) *Entry {
	e.Conversation, e.Turn = cmp.Or(e.Conversation, r.event.Conversation, abi.MainConversation), r.event.Turn
	r.Entries = append(r.Entries, e)
	return e
}

// act adds what the harness did in the current hook.
func (r *reader) act(e *Entry) *Entry {
	e.Hook = r.event.Hook
	return r.add(e)
}

// send adds what goes with c's next model call.
func (r *reader) send(c *conversation, e *Entry) *Entry {
	e.Conversation, e.Unsent = c.name, true
	c.unsent = append(c.unsent, e)
	return r.add(e)
}

func (r *reader) decided(d *abi.Decision) {
	for _, note := range d.Notes {
		r.act(&Entry{Kind: Note, Text: note})
	}
	c := r.conversation(r.event.Conversation)
	switch {
	case d.End != nil: // nothing else is carried out
		r.act(&Entry{Kind: Ending, Text: *d.End})
	case d.Start != nil:
		r.start(d.Start)
	case d.BeforeModel != nil:
		r.edit(c, d.BeforeModel)
	case d.AfterModel != nil && d.AfterModel.Retry != nil && c.last != nil:
		c.last.Hook, c.toRun, c.toFinish, c.toTell = abi.HookAfterModel, waiting{}, waiting{}, waiting{}
		r.expect(c, *d.AfterModel.Retry)
	case d.BeforeTool != nil && r.call != nil:
		r.guard(c, d.BeforeTool)
	case d.AfterTool != nil && r.call != nil && r.call.Output != nil:
		r.call.edit(d.AfterTool)
	case d.Stop != nil && d.Stop.ContinueWith != nil:
		r.expect(c, *d.Stop.ContinueWith)
	}
}

// start leaves the system prompt to its own record.
func (r *reader) start(d *abi.StartDecision) {
	r.params = history.Params(r.params, d.Params)
	if len(d.Tools)+len(d.HideTools) > 0 || d.Params != nil {
		r.act(&Entry{Kind: Settings, Settings: &Setup{d.Tools, d.HideTools, d.Params}})
	}
	if r.task == nil {
		return
	}
	text := *cmp.Or(d.Task, &r.task.Text)
	if d.AppendTask != "" {
		text = strings.TrimRight(text, "\n") + "\n\n" + d.AppendTask
	}
	if text != r.task.Text {
		r.task.Original = new(r.task.Text)
		r.task.Text, r.task.Hook = text, abi.HookStart
	}
}

// expect adds a message that the agent has yet to pass on. It stays if the next request does not hold it.
func (r *reader) expect(c *conversation, text string) {
	if strings.TrimSpace(text) != "" {
		c.expected = r.act(&Entry{Kind: Message, Role: abi.RoleUser, Text: text, Unsent: true})
	}
}

func (r *reader) edit(c *conversation, d *abi.BeforeModelDecision) {
	for _, e := range d.Edits {
		if e.From > e.To || uint64(e.To) > uint64(len(c.history)) {
			return // the gateway refused it too
		}
		span, added := &Span{From: int(e.From), Added: e.Messages}, make([]*held, len(e.Messages))
		for _, h := range c.history[e.From:e.To] {
			span.Removed = append(span.Removed, h.Message)
		}
		for i, m := range e.Messages {
			added[i] = &held{Message: m}
		}
		c.history = slices.Replace(c.history, int(e.From), int(e.To), added...)
		r.send(c, &Entry{Kind: History, Hook: abi.HookBeforeModel, Span: span})
	}
	for _, m := range d.Append {
		c.history = append(c.history, &held{Message: m})
		if e := r.message(c, m); e != nil {
			e.Hook = abi.HookBeforeModel
		}
	}
	if d.Params != nil {
		c.params = history.Params(c.params, d.Params)
		r.act(&Entry{Kind: Settings, Settings: &Setup{Params: d.Params}})
	}
}

func (r *reader) guard(c *conversation, d *abi.BeforeToolDecision) {
	call := r.call
	call.Rewritten, call.Denied, call.Answered = cmp.Or(d.Command, d.Arguments), d.Deny != nil, d.Answer != nil
	if output := cmp.Or(d.Deny, d.Answer); output != nil {
		call.Output, call.IsError = output, call.Denied
		c.toFinish.remove(call)
	}
}

func (c *Call) edit(d *abi.AfterToolDecision) {
	if output := history.Output(*c.Output, d); output != *c.Output {
		c.Original, c.Written, c.Output = c.Output, &output, &output
	}
}
