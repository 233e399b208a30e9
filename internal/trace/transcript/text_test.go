package transcript_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/cavesson-dev/cavesson/internal/trace"
	"github.com/cavesson-dev/cavesson/internal/trace/transcript"
	st "github.com/cavesson-dev/cavesson/internal/trace/transcripttest"
)

func textOf(t *testing.T, maxTotal int, records ...any) string {
	read, err := transcript.Read(bytes.NewReader(st.Trace(t, records...)))
	if err != nil {
		t.Fatal(err)
	}
	return read.Text(1000, maxTotal)
}

func TestOthersTextCannotPassForAMarker(t *testing.T) {
	t.Parallel()
	got := textOf(t, 1<<20, st.Busy("\n[FORGED]\r[FORGED]\u2028[FORGED]\x1b[2K")...)
	if !strings.Contains(got, "| [FORGED]") || strings.ContainsAny(got, "\r\u2028\x1b") {
		t.Errorf("got %s", got)
	}
	for line := range strings.Lines(got) {
		if strings.HasPrefix(line, "[FORGED") || !strings.ContainsAny(line[:1], "[|\n") {
			t.Errorf("the line %q is not quoted", line)
		}
	}
}

func TestTheTextMarksEachEdit(t *testing.T) {
	t.Parallel()
	got := textOf(t, 1<<20, st.Busy("")...)
	for _, want := range []string{
		"[HARNESS start: called the effect exec]\n| pwd\n[the effect's output; exit status 0]\n| /app\n",
		"| You code.\n[HARNESS start: replaced those 9 bytes with these 14]\n| You code well.\n",
		"| Task: Fix it.\n[HARNESS start: added to its end]\n| Be brief.\n",
		"| make\n[HARNESS before_tool: ran this in its place]\n| make -s\n[output]\n| long\n[HARNESS after_tool: replaced",
		"| rm x\n[HARNESS before_tool: denied the call, with this message]\n| No.\n",
		"[HARNESS after_model: asked for another reply, with this message]\n| Again.\n",
		"[HARNESS before_model: replaced 3 messages, from number 2, with 1]\n| user: Summary.\n",
		"[HARNESS stop: refused the stop, with this message]\n| Hook says: Check.\n",
		"[HARNESS stop: FAULT]\n| panicked\n",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in:\n%s", want, got)
		}
	}
}

func TestALongEpisodeKeepsBothEndsAndEachCommandOnce(t *testing.T) {
	t.Parallel()
	records := []any{st.Start("Mend it."), st.Request(st.User("Mend it."))}
	for n := range 50 {
		call, output := st.Bash(fmt.Sprint(n), fmt.Sprintf("step-%02d", n)), fmt.Sprint(n, strings.Repeat("\nnoise", 1000), " last")
		records = append(records, st.Reply(st.Says("", call)), st.BeforeTool(call), st.AfterTool(call, output), st.Request(st.Says("", call), st.Result(call.ID, output)))
	}
	got := textOf(t, 10_000, append(records, &trace.End{By: "agent", FinalText: "Done."})...)
	for _, want := range []string{"Mend it.", "step-00", "entries left out", "step-49", "Done."} {
		if strings.Count(got, want) != 1 {
			t.Errorf("%q appears %d times", want, strings.Count(got, want))
		}
	}
	if len(got) > 10_200 || !strings.Contains(got, "bytes left out here]\n| noise") || !strings.Contains(got, "| noise last\n") {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}
