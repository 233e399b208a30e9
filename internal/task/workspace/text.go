package workspace

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode/utf8"
)

// Text is a string that JSON keeps exactly: one that is not UTF-8 is written
// as {"base64": "..."}.
type Text string

type binaryText struct {
	Bytes []byte `json:"base64"`
}

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if !utf8.ValidString(string(t)) {
		return json.Marshal(binaryText{[]byte(t)})
	}
	if !strings.ContainsFunc(string(t), needsEscape) { // the usual case, many times faster
		return []byte(`"` + t + `"`), nil
	}
	return encode(string(t))
}

func needsEscape(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, (*string)(t))
	}
	var b binaryText
	err := json.Unmarshal(data, &b)
	*t = Text(b.Bytes)
	return err
}

// encode writes JSON for people who grep it: on many lines, with < > & as they are.
func encode(v any) ([]byte, error) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent("", " ")
	err := e.Encode(v)
	return b.Bytes(), err
}
