package terminal

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/cavesson-dev/cavesson/internal/agent/shell"
	"github.com/cavesson-dev/cavesson/internal/base/awake"
	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/sandbox/limit"
)

const (
	// Quiet is how long a program must print nothing, and use no processor, before a call with no wait leaves it running.
	Quiet = 2 * time.Second
	// UsualWait is the longest that a call with no wait takes.
	UsualWait = 30 * time.Second
	// settle is how long a program that wants input must print nothing before its screen counts as drawn.
	settle = 100 * time.Millisecond
	// firstSettle takes its place for a program that has just been started. Some, such as top, pause before they first draw.
	firstSettle = 400 * time.Millisecond
)

// Send types the input, waits for the programs to respond, and writes to out the text that has appeared since the last call.
// The ending's code is that of a shell command that has finished, and 0 while one runs. Its notes then say what is going on.
func (t *Terminal) Send(in Input, out io.Writer) shell.Ending {
	var notes []string
	if t.bash != nil && t.hasEnded() {
		notes = append(notes, "the shell had ended, so this is a new one")
		t.bash = nil
	}
	if t.bash == nil {
		if err := t.startBash(); err != nil {
			_, _ = fmt.Fprintf(out, "cannot start the shell: %v\n", err)
			return shell.Ending{Code: 126}
		}
	}
	notes = append(notes, t.begin(in, out)...)

	p := patience{most: min(UsualWait, t.origin.Timeout), quiet: Quiet}
	if in.Wait > 0 {
		p = patience{most: time.Duration(min(in.Wait, t.origin.Timeout.Seconds()) * float64(time.Second)), needsOutput: in.isEmpty()}
	}
	t.mu.Lock()
	p.starting = t.atPrompt
	t.mu.Unlock()
	if err := t.typeIn(in); err != nil {
		notes = append(notes, "not all of it was typed, because nothing is reading the terminal")
		p.most = 0
	}
	end := t.finish(in, t.await(p))
	end.Notes = append(notes, end.Notes...)
	return end
}

func (t *Terminal) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// begin directs the screen's text to out, starting with what appeared since the last call.
func (t *Terminal) begin(in Input, out io.Writer) (notes []string) {
	t.catchUp()
	t.mu.Lock()
	defer t.mu.Unlock()
	_, _ = io.WriteString(out, t.backlog.String())
	t.screen.out = out
	t.screen.reportAbove()
	if in.isEmpty() {
		return nil
	}
	if t.exitCode != nil {
		notes = append(notes, fmt.Sprintf("before this call, the earlier command ended with exit code %d", *t.exitCode))
		t.exitCode = nil
	}
	if t.atPrompt && in.Command != "" {
		t.echo = &echo{prompt: t.screen.row(t.screen.CursorPosition().Y), command: in.Command, out: out}
		t.screen.out = &t.echo.lines
	}
	return notes
}

func (t *Terminal) typeIn(in Input) error {
	if in.Command != "" {
		if err := t.write(t.commandSequence(in.Command)); err != nil {
			return err
		}
	}
	// Some keys must be dealt with before the next arrives. Escape would be read as the start of another key's sequence, and
	// Ctrl-C, Ctrl-Z and Ctrl-\ discard the input that waits. A program that has just been started may discard it too.
	// While a shell runs a command the terminal is in line mode, where the kernel, not the next prompt, acts on a key such as Backspace.
	pause, entered := in.Command != "", false
	for _, key := range in.Keys {
		if pause || entered && isControlKey(key) {
			t.await(patience{most: Quiet, quiet: firstSettle})
			entered = false
		}
		t.mu.Lock()
		sent, _ := keySequence(key, t.screen.applicationKeys)
		t.mu.Unlock()
		entered = entered || strings.ContainsAny(sent, "\r\n")
		if err := t.write(sent); err != nil {
			return err
		}
		pause = interrupts(sent)
	}
	return nil
}

// commandSequence returns the bytes that enter a command. Several lines, or a tab, are pasted if the prompt allows that. Typed,
// a tab would complete a word, and a REPL would indent the lines a second time.
func (t *Terminal) commandSequence(command string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	command = strings.TrimSuffix(strings.ReplaceAll(command, "\r\n", "\n"), "\n")
	keys := strings.ReplaceAll(command, "\n", "\r")
	if t.screen.bracketedPaste && !t.screen.IsAltScreen() && strings.ContainsAny(command, "\n\t") {
		keys = ansi.BracketedPasteStart + keys + ansi.BracketedPasteEnd
	}
	return keys + "\r"
}

// write sends bytes to the programs. It fails if the terminal's input stays full.
func (t *Terminal) write(keys string) error {
	const chunk, fullFor = 1024, 5 * time.Second
	for keys != "" {
		if err := t.pty.master.SetWriteDeadline(time.Now().Add(fullFor)); err != nil {
			return err
		}
		n, err := t.pty.master.WriteString(keys[:min(len(keys), chunk)])
		if err != nil {
			return err
		}
		keys = keys[n:]
	}
	return nil
}

// patience says when to stop waiting for the programs in the terminal.
type patience struct {
	// most is the longest wait, and quiet, if not 0, the longest for a program that sleeps and prints nothing.
	most, quiet time.Duration
	// needsOutput keeps a program that wants input from ending the wait before it has printed something.
	needsOutput bool
	// starting says that the input was typed at bash's prompt.
	starting bool
	// promptOnly keeps anything but bash's prompt from ending the wait early.
	promptOnly bool
}

// await waits until a shell command has finished, a program wants input, bash has ended, or patience runs out. It returns what the
// foreground was doing then. Time for which the machine is suspended, or the programs wait for a processor, does not count.
func (t *Terminal) await(p patience) activity {
	watching, stop := context.WithCancel(context.Background())
	defer stop()
	limited, cancel := limit.WithStretchedTimeout(watching, p.most, nil, limit.WatchSession(watching, t.bash.Process.Pid))
	defer cancel()
	began := awake.Now()
	lastBusy := began
	for {
		looked := awake.Now()
		doing := t.pty.foreground()
		t.readOutput()
		t.mu.Lock()
		finished, lastOutput, drawnAfter := t.atPrompt && t.exitCode != nil, t.lastOutput, settle
		if p.starting && !t.atPrompt {
			drawnAfter = firstSettle
		}
		t.mu.Unlock()
		if doing == computing || !lastOutput.Before(looked) { // output since the look means that the program had not yet come to rest
			doing, lastBusy = computing, awake.Now()
		}
		still := min(awake.Since(lastBusy), awake.Since(lastOutput))
		switch {
		case doing == wantingInput && finished, limited.Err() != nil:
			return doing
		case doing == wantingInput && still >= drawnAfter && !p.promptOnly && (!p.needsOutput || lastOutput.After(began)):
			return doing
		case p.quiet > 0 && still >= p.quiet:
			return doing
		}
		interval := 20 * time.Millisecond
		if finished { // bash is about to read its next line
			interval = time.Millisecond
		}
		select {
		case <-t.ended:
			return sleeping
		case <-t.marked:
		case <-time.After(interval):
		}
	}
}

// finish reports the rest of the screen, and says in what state the call leaves the terminal.
func (t *Terminal) finish(in Input, doing activity) (end shell.Ending) {
	ended := t.hasEnded()
	if ended {
		t.catchUp()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endEcho(false)
	finished := t.atPrompt && t.exitCode != nil
	if finished && len(in.Keys) == 0 {
		t.screen.reportAbove() // the prompt would say nothing new
	} else {
		t.screen.reportAll()
	}
	t.backlog = text.NewCappedBuffer(maxBacklog)
	t.screen.out = t.backlog

	switch cursor := t.screen.CursorPosition(); {
	case ended:
		end = shell.Ending{Code: shell.ExitCode(t.bash.ProcessState), Notes: []string{"the shell has ended; the next call starts a new one"}}
		t.bash = nil
	case finished:
		end.Code = *t.exitCode
		t.exitCode = nil
	case t.screen.IsAltScreen():
		end.Notes = []string{fmt.Sprintf("this is the whole screen; the cursor is in row %d, column %d", cursor.Y+1, cursor.X+1)}
	case doing == wantingInput || t.atPrompt:
		end.Notes = []string{"waiting for input"}
	default:
		end.Notes = []string{`still running; call again with "wait" to see more, or with the key C-c to stop it`}
	}
	return end
}
