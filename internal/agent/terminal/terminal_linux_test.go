package terminal

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cavesson-dev/cavesson/internal/agent/shell"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A user types into a terminal whose shell is in an empty folder, which is also its home.
type user struct {
	testing.TB
	terminal *Terminal
	home     string
}

func newUser(t testing.TB) *user {
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	home := t.TempDir()
	sh, err := shell.New(append([]string{"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + home}, Env...), time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	sh.Run(`cd; PS1='$ '`, text.NewCappedBuffer(0))
	u := &user{TB: t, home: home}
	if u.terminal, err = New(sh, ""); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = u.terminal.pty.master.Close() })
	t.Cleanup(func() { u.send(Input{Keys: []string{"C-c", "kill -9 $(jobs -p) $$", "Enter"}}) })
	return u
}

// send returns the text that appeared, followed by any notes and any exit code but 0.
func (u *user) send(in Input) string {
	out := text.NewCappedBuffer(4 << 20)
	end := u.terminal.Send(in, out)
	got := out.String()
	for _, note := range end.Notes {
		got += "[" + note + "]"
	}
	if end.Code != 0 {
		got += fmt.Sprintf("[%d]", end.Code)
	}
	return got
}

func (u *user) sees(in Input, want string) {
	u.Helper()
	if got := u.send(in); got != want {
		u.Errorf("%.100q %q: got %.2000q, want %.2000q", in.Command, in.Keys, got, want)
	}
}

// finds checks that each part appears.
func (u *user) finds(in Input, parts ...string) {
	u.Helper()
	got := u.send(in)
	for _, part := range parts {
		if !strings.Contains(got, part) {
			u.Errorf("%q %q: %.100q is missing from %.2000q", in.Command, in.Keys, part, got)
		}
	}
}

func (u *user) file(name string) string {
	data, _ := os.ReadFile(u.home + "/" + name)
	return string(data)
}

// line returns the input that types a command and waits for its end.
func line(command string) Input { return Input{Command: command, Wait: 60} }

func keys(keys ...string) Input { return Input{Keys: keys, Wait: 60} }

const waiting = "[waiting for input]"

func TestACommandGivesItsOwnOutputAndStatus(t *testing.T) {
	u := newUser(t)
	long := strings.Repeat("0123456 ", 100) + strings.Repeat("世界", 100) + "!" + strings.Repeat("世界", 100)
	for _, c := range []struct{ command, want string }{
		{"echo one; echo; echo two >&2", "one\n\ntwo\n"},
		{"true", ""},
		{"printf unfinished; (exit 3)", "unfinished\n[3]"},
		{"test -t 0 && stty size", "40 160\n"},
		{`printf '\e[31mred\e[0m\n10%%\r100%%\n'`, "red\n100%\n"},
		{`echo "hi!there"`, "hi!there\n"},
		{"cat > Makefile <<E\nall:\n\ttrue\nE\necho a\necho b\n", "a\nb\n"},
		{"echo '" + long + "'", long + "\n"},
		{"printf '%160s\\n' full; echo next", strings.Repeat(" ", 156) + "full\nnext\n"},
		{"sleep 0.3; echo late", "late\n"},
		{`echo before; printf '\e[H\e[2J\e[3J'; echo after`, "before\nafter\n"},
		{`echo before; printf '\e[H\e[J'; echo after`, "before\nafter\n"},
		{`echo before; printf '\ec'; echo after`, "before\nafter\n"},
		{`printf 'caf\xe9 ok \x90\nnext\xf0\n'`, "caf\ufffd ok \ufffd\nnext\ufffd\n"},
		{"export X=kept; PS1='other> '; PROMPT_COMMAND=true; false", "[1]"},
		{"echo $X", "kept\n"},
	} {
		u.sees(line(c.command), c.want)
	}
	if got := u.file("Makefile"); got != "all:\n\ttrue\n" {
		t.Errorf("the file holds %q", got)
	}
}

func TestNothingThatScrolledOffIsLost(t *testing.T) {
	u := newUser(t)
	var want strings.Builder
	for i := 1; i <= 30_000; i++ {
		fmt.Fprintln(&want, i)
	}
	u.sees(line("seq 30000"), want.String())
	u.sees(line("cat > big <<E\n"+want.String()[:3888]+"E\nwc -l < big"), "999\n")

	u.send(line("mkfifo go done; (read < go; seq 30000; echo > done) &"))
	if err := os.WriteFile(u.home+"/go", []byte("\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	u.file("done")
	u.finds(line("echo now"), want.String(), "now\n")
}

func TestAProgramThatReadsIsAnswered(t *testing.T) {
	u := newUser(t)
	u.sees(line(`sh -c 'printf "Name? "; read name; echo "hello $name"'`), "Name?\n"+waiting)
	u.sees(line("Ann"), "Name? Ann\nhello Ann\n")
	u.sees(line("echo 'open"), "$ echo 'open\n>\n"+waiting)
	u.sees(line("quote'"), "open\nquote\n")
	u.sees(keys("ech", "Tab", "recalled"), "$ echo recalled\n"+waiting)
	u.finds(keys("Enter", "Up", "Backspace", "r", "Enter"), "\nrecaller\n")
	u.finds(keys("sleep 0.05; echo slow", "Enter", "Up", "Backspace", "t", "Enter"), "\nslot\n")
	u.sees(line(`read -rsd R -p $'\e[6n' place; echo "${place#*;}"`), "1\n")
}

func TestAProgramKeepsRunningUntilItIsStopped(t *testing.T) {
	u := newUser(t)
	u.finds(Input{Command: "mkfifo go; echo listening; read < go; echo served; sleep 600"}, "listening\n[still running")
	if err := os.WriteFile(u.home+"/go", []byte("\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	u.finds(Input{Wait: 1}, "served\n[still running")
	u.finds(keys("C-c"), "^C", "[130]")
	u.finds(Input{Command: "yes", Wait: 0.2}, "[still running")
	u.finds(keys("C-c", "echo back-$((6*7))", "Enter"), "back-42")
	u.finds(Input{Command: "read < go; (exit 7)", Wait: 0.1}, "[still running")
	if err := os.WriteFile(u.home+"/go", []byte("\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	u.sees(Input{Wait: 60}, "[7]")
}

func TestANewShellFollowsOneThatEnded(t *testing.T) {
	u := newUser(t)
	u.finds(line("cd /; stty -echo; exit 4"), "the shell has ended", "[4]")
	u.sees(line("pwd"), u.home+"\n")
	if u.file(".bash_history") != "" {
		t.Error("the shell wrote its history")
	}
}

func TestAFullScreenIsShownWhole(t *testing.T) {
	u := newUser(t)
	u.sees(line(`printf '\e[?1049h\e[?1h\e[3;5Hmiddle\e[1;1Htop'; read -rsn3 key; printf '\e[?1049l%q\n' "$key"`),
		"top\n\n    middle\n[this is the whole screen; the cursor is in row 1, column 4]")
	u.finds(keys("Up"), `$'\EOA'`)
}

func TestAProgramThatDiesDoesNotSpoilLaterOutput(t *testing.T) {
	u := newUser(t)
	u.sees(line(`printf '\e[?1049h'; echo crashed; false`), "crashed\n[1]")
	want := strings.Repeat(strings.Repeat("hello", 40)+"\n", 50)
	for _, mode := range []string{`\e[?1049h`, `\e[3;10r\e[?6h`, `\e[?69h\e[5;20s`, `\e(0`, `\e)0\016`, `\e[?7l`, `\eP`} {
		u.send(line(`printf '\e[H\e[2J` + mode + `'`))
		u.sees(line(`for i in {1..50}; do printf 'hello%.0s' {1..40}; echo; done`), want)
	}
}

func TestWhatAHarnessSeesOfAnInput(t *testing.T) {
	for arguments, want := range map[string]string{
		`{"command": "ls\n", "wait": 5}`:                          "ls\n",
		`{"command": null, "keys": ["C-c", "Up", "M-x"]}`:         "",
		`{"keys": ["rm", "Space", "-rf /", "Enter", "y", "C-m"]}`: "rm -rf /\ny",
		`{"command": "vi f", "keys": ["ihi", "Escape", ":wq\n"]}`: "vi f\nihi\n:wq",
		`{"keys": "q"}`:        "q",
		`{"keystrokes": "ls"}`: `it has none of "command", "keys" and "wait"`,
		`{"keys": [3]}`:        `"keys" is not a list of strings`,
		`{"command": ["ls"]}`:  `"command" is not a string`,
		`{"wait": -1}`:         `"wait" is not a number of seconds`,
	} {
		in, err := ParseInput(arguments)
		got := in.Text()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", arguments, got, want)
		}
	}
}

func BenchmarkCommand(b *testing.B) {
	for name, command := range map[string]string{"silent": "true", "100000 lines": "seq 100000"} {
		b.Run(name, func(b *testing.B) {
			u := newUser(b)
			u.send(line("true")) // this starts the shell
			for b.Loop() {
				u.send(line(command))
			}
		})
	}
}

// FuzzScreen checks that no output, such as that of a binary file, crashes the emulator and so the agent.
func FuzzScreen(f *testing.F) {
	f.Add([]byte("\x1b[5;10r\x1b[?69h\x1b[3;200s\x1b[99L\x1b[99M\x1b[999;999H世界\x1b[99@\x1b[99P\x1b[2J\x1b[?1049h\x1b[9b\x1bc"))
	f.Fuzz(func(_ *testing.T, output []byte) {
		s := newScreen(text.NewCappedBuffer(100))
		defer s.Close()
		go func() { _, _ = io.Copy(io.Discard, s) }()
		s.feed(output)
		s.reportAll()
	})
}
