// Package terminal is a real terminal for a model: a shell on a pseudo-terminal, whose output goes through a terminal emulator.
// Keystrokes go in, and the text that appeared comes out. It needs nothing of an image but bash.
package terminal

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Columns and Rows are the size of the screen, which is that of Harbor's Terminus-2.
const (
	Columns = 160
	Rows    = 40
)

// An Input is what one tool call asks of the terminal. The zero value only looks at it.
type Input struct {
	// Command is typed first, and followed by Enter.
	Command string `json:"command,omitempty"`
	// Keys are pressed next. Each is the name of a key, or else text to type.
	Keys []string `json:"keys,omitempty"`
	// Wait, if not 0, is the most seconds to wait for a program that prints nothing.
	Wait float64 `json:"wait,omitempty"`
}

// ParseInput reads a tool call's arguments, a JSON object. The error is written for the model.
func ParseInput(arguments string) (in Input, err error) {
	command, keys, wait := gjson.Get(arguments, "command"), gjson.Get(arguments, "keys"), gjson.Get(arguments, "wait")
	if command.Type != gjson.Null && command.Type != gjson.String {
		return Input{}, errors.New(`"command" is not a string`)
	}
	if wait.Type != gjson.Null && (wait.Type != gjson.Number || wait.Num < 0) {
		return Input{}, errors.New(`"wait" is not a number of seconds`)
	}
	in = Input{Command: command.Str, Wait: min(wait.Num, math.MaxFloat64)} // 1e999 is read as infinity
	for _, key := range keys.Array() {                                     // a lone string counts as a list of one
		if key.Type != gjson.String {
			return Input{}, errors.New(`"keys" is not a list of strings`)
		}
		in.Keys = append(in.Keys, key.Str)
	}
	for name := range gjson.Parse(arguments).Map() {
		if name != "command" && name != "keys" && name != "wait" && in.isEmpty() && in.Wait == 0 {
			return Input{}, errors.New(`it has none of "command", "keys" and "wait"`)
		}
	}
	return in, nil
}

func (in Input) isEmpty() bool { return in.Command == "" && len(in.Keys) == 0 }

// Text returns all the text that the input types, which is what a harness sees as the call's command. Enter is a line break, unless
// it comes last, and so is a key that abandons a line, such as Ctrl-C. Other keys that type nothing, such as arrows, are left out.
func (in Input) Text() string {
	if len(in.Keys) == 0 {
		return in.Command
	}
	var typed strings.Builder
	endLine := func() {
		if typed.Len() > 0 && !strings.HasSuffix(typed.String(), "\n") {
			typed.WriteString("\n")
		}
	}
	typed.WriteString(in.Command)
	endLine()
	for _, key := range in.Keys {
		switch sent, named := keySequence(key, false); {
		case !named || sent == "\r" || sent == "\n" || sent == " " || sent == "\t":
			typed.WriteString(strings.ReplaceAll(sent, "\r", "\n"))
		case abandonsLine(sent):
			endLine()
		}
	}
	return strings.TrimSuffix(typed.String(), "\n")
}

// WithText returns the input that enters text in place of [Input.Text]. Of the other keys it keeps only those at the start that stop
// a program or abandon a line. Without them the text would go to the wrong reader, and any others could change the text.
func (in Input) WithText(text string) Input {
	if text == in.Text() {
		return in
	}
	var first []string
	for _, key := range in.Keys {
		if sent, _ := keySequence(key, false); in.Command != "" || !abandonsLine(sent) {
			break
		}
		first = append(first, key)
	}
	if len(first) == 0 {
		return Input{Command: text, Wait: in.Wait}
	}
	return Input{Keys: append(first, strings.TrimSuffix(text, "\n")+"\n"), Wait: in.Wait}
}

func abandonsLine(sent string) bool { return interrupts(sent) || sent == ctrlU }

// isControlKey reports whether key names a key that neither types text nor ends a line, such as an arrow or Backspace.
func isControlKey(key string) bool {
	sent, named := keySequence(key, false)
	return named && sent != "\r" && sent != "\n" && sent != " "
}

// interrupts reports whether sent is Escape, or a key that sends a signal: Ctrl-C, Ctrl-Z or Ctrl-\.
func interrupts(sent string) bool {
	return slices.Contains([]string{escape, "\x03", "\x1a", "\x1c"}, sent)
}

const (
	escape = "\x1b"
	ctrlU  = "\x15"
)

// namedKeys holds what xterm sends for each key, by the key's name in tmux and by its other usual names.
var namedKeys = map[string]string{
	"Enter": "\r", "Tab": "\t", "BTab": "\x1b[Z", "Space": " ", "C-Space": "\x00", "Escape": escape, "Esc": escape,
	"Backspace": "\x7f", "BSpace": "\x7f", "Insert": "\x1b[2~", "IC": "\x1b[2~", "Delete": "\x1b[3~", "DC": "\x1b[3~",
	"PageUp": "\x1b[5~", "PPage": "\x1b[5~", "PageDown": "\x1b[6~", "NPage": "\x1b[6~",
	"F1": "\x1bOP", "F2": "\x1bOQ", "F3": "\x1bOR", "F4": "\x1bOS", "F5": "\x1b[15~", "F6": "\x1b[17~",
	"F7": "\x1b[18~", "F8": "\x1b[19~", "F9": "\x1b[20~", "F10": "\x1b[21~", "F11": "\x1b[23~", "F12": "\x1b[24~",
}

// cursorKeys holds the last byte that each cursor key sends. The bytes before it depend on the terminal's mode.
var cursorKeys = map[string]string{"Up": "A", "Down": "B", "Right": "C", "Left": "D", "Home": "H", "End": "F"}

// keySequence returns the bytes to send for an entry of [Input.Keys], and whether the entry is the name of a key.
// application says that the program has switched the cursor keys to their application mode.
func keySequence(key string, application bool) (sent string, named bool) {
	if sent, ok := namedKeys[key]; ok {
		return sent, true
	}
	if last, ok := cursorKeys[key]; ok {
		if application {
			return escape + "O" + last, true
		}
		return escape + "[" + last, true
	}
	for _, prefix := range []string{"C-", "Ctrl-", "Ctrl+"} {
		if rest, ok := strings.CutPrefix(key, prefix); ok && len(rest) == 1 && rest[0] >= '@' && rest[0] <= 'z' {
			return string(rune(rest[0] & 0x1f)), true
		}
	}
	if rest, ok := strings.CutPrefix(key, "M-"); ok {
		if sent, named := keySequence(rest, application); named || len(rest) == 1 {
			return escape + sent, true
		}
	}
	return strings.ReplaceAll(key, "\n", "\r"), false // a keyboard's Enter sends a carriage return
}
