package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A jsonRow is one object of a JSON Lines file, by field name.
type jsonRow map[string]gjson.Result

func parseRow(line string) (r jsonRow, err error) {
	if err := json.Unmarshal([]byte(line), new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("not one JSON object (%s); write each row on a line of its own", text.EscapeLine(err.Error()))
	}
	if !strings.HasPrefix(line, "{") {
		return nil, errors.New(`not a JSON object; write each row as in {"question": "2 + 2?", "answer": "4"}`)
	}
	r = jsonRow{}
	gjson.Parse(line).ForEach(func(key, value gjson.Result) bool {
		if _, twice := r[key.Str]; twice {
			err = fmt.Errorf("the field %.60q is given twice; remove one", key.Str)
		}
		r[key.Str] = value
		return err == nil
	})
	return r, err
}

// get returns the value of a field. A dotted name such as "q.text" reaches into nested objects.
func (r jsonRow) get(field string) gjson.Result {
	outer, inner, nested := strings.Cut(field, ".")
	if value, ok := r[field]; ok || !nested {
		return value
	}
	return jsonRow(r[outer].Map()).get(inner)
}

// find returns the row's own spelling of the first of these field names that it has, ignoring case and spaces, or "".
func (r jsonRow) find(names ...string) string {
	fields := slices.Sorted(maps.Keys(r))
	for _, name := range names {
		if _, ok := r[name]; ok {
			return name
		}
		if i := slices.IndexFunc(fields, func(f string) bool { return strings.EqualFold(strings.TrimSpace(f), name) }); i >= 0 {
			return fields[i]
		}
	}
	return ""
}

// fields lists the row's field names, for messages.
func (r jsonRow) fields() string {
	return fmt.Sprintf("%.300s", text.EscapeLine(strings.Join(slices.Sorted(maps.Keys(r)), ", ")))
}

// texts reads a field that holds text, a number, true or false, or a list of those. None may be blank.
func (r jsonRow) texts(field string) (texts []string, err error) {
	value := r.get(field)
	if !value.Exists() {
		return nil, fmt.Errorf("the field %q is missing; this row has %s", field, r.fields())
	}
	for _, item := range value.Array() {
		content := item.Raw
		if item.Type == gjson.String {
			content = string(text.Decode([]byte(item.Str))) // normalise line ends, since a value may be a whole file's text with CRLFs
		}
		switch {
		case item.Type == gjson.JSON:
			return nil, fmt.Errorf("%q holds an object or nested lists; name text within it, as in %q", field, field+".text")
		case item.Type == gjson.Null || strings.TrimSpace(content) == "":
			return nil, fmt.Errorf("%q is empty; fill it, or remove the row", field)
		case strings.ContainsRune(content, 0):
			return nil, fmt.Errorf("%q holds a NUL; remove it", field)
		}
		texts = append(texts, content)
	}
	if len(texts) == 0 {
		return nil, fmt.Errorf("%q is empty; fill it, or remove the row", field)
	}
	return texts, nil
}

// text reads a field as one string. A list gives one line for each item.
func (r jsonRow) text(field string) (string, error) {
	texts, err := r.texts(field)
	return strings.Join(texts, "\n"), err
}

var placeholder = text.LazyRegexp(`\{\{([^{}]+)\}\}`)

// fieldOf returns the FIELD in a {{FIELD}} placeholder.
func fieldOf(mark string) string { return strings.TrimSpace(mark[2 : len(mark)-2]) }

// fill replaces the template's placeholders with the row's fields. It makes one pass, so an {{answer}} inside a field stays as text.
func (r jsonRow) fill(template string) (string, error) {
	var firstErr error
	filled := placeholder().ReplaceAllStringFunc(template, func(mark string) string {
		value, err := r.text(fieldOf(mark))
		if firstErr == nil {
			firstErr = err
		}
		return value
	})
	if limit := maxText - 2*maxAnswers; len(filled) > limit {
		return "", fmt.Errorf("the question is longer than %d KiB; shorten it", limit>>10)
	}
	return strings.TrimRight(filled, " \t\n"), firstErr
}

func (r jsonRow) split(field string) (Split, error) {
	if field == "" {
		return "", nil
	}
	name, err := r.text(field)
	if err != nil {
		return "", err
	}
	if name = strings.ToLower(strings.TrimSpace(name)); slices.Contains([]string{"val", "valid", "dev"}, name) {
		return Validation, nil
	}
	return ParseSplit(name)
}

const (
	maxAnswer  = 4 << 10
	maxAnswers = 16 << 10 // the most bytes of a row's answers, or of all labels; test.sh reads only the last 32 KiB of a file
)

var (
	questionFields = []string{"question", "input", "text", "prompt", "problem"}
	answerFields   = []string{"answer", "answers", "output", "label", "labels", "target"}
	labelFields    = []string{"label", "labels", "label_text", "class", "category"}
)

// chooseFields fills in the options that the user left empty, going by the fields of the first row.
func (a *Answers) chooseFields(r jsonRow) error {
	if a.Template == "" {
		if a.Question = cmp.Or(a.Question, r.find(questionFields...)); a.Question == "" {
			return fmt.Errorf("cannot tell which field is the question; name one of %s with --question", r.fields())
		}
		a.Template = "{{" + a.Question + "}}"
	}
	if a.Answer = cmp.Or(a.Answer, r.find(answerFields...)); a.Answer == "" {
		return fmt.Errorf("cannot tell which field is the answer; name one of %s with --answer", r.fields())
	}
	for _, mark := range placeholder().FindAllString(a.Template, -1) {
		if fieldOf(mark) == a.Answer {
			return fmt.Errorf("the instruction would show %q, which is the answer; name another field", a.Answer)
		}
	}
	a.ID = cmp.Or(a.ID, r.find("id", "task_id"))
	a.Split = cmp.Or(a.Split, r.find("split"))
	a.Match = cmp.Or(a.Match, LastLine)
	a.Labelled = a.Labelled || a.Match != Number && slices.Contains(labelFields, strings.ToLower(a.Answer))
	return nil
}

// answers returns a row's accepted answers, each on one line.
func (a *Answers) answers(r jsonRow) ([]string, error) {
	answers, err := r.texts(a.Answer)
	if err != nil {
		return nil, err
	}
	for i := range answers {
		if answers[i], err = a.answer(answers[i]); err != nil {
			return nil, err
		}
	}
	if len(strings.Join(answers, "\n")) > maxAnswers {
		return nil, fmt.Errorf("the answers take more than %d KiB; keep fewer", maxAnswers>>10)
	}
	return answers, nil
}

// answer validates one answer, and returns it in the form that test.sh compares.
func (a *Answers) answer(text string) (string, error) {
	at := 0
	if a.After != "" {
		if at = strings.LastIndex(text, a.After); at < 0 {
			return "", fmt.Errorf("the answer %.60q does not hold %q; mend it, or remove the row", text, a.After)
		}
	}
	text = strings.TrimSpace(text[at+len(a.After):])
	switch {
	case text == "" || text == "```" || len(text) > maxAnswer:
		return "", fmt.Errorf("the answer is empty, or longer than %d KiB; mend it, or remove the row", maxAnswer>>10)
	case a.Match == Number:
		return decimal(text)
	case a.Match == LastLine && strings.Contains(text, "\n"):
		return "", fmt.Errorf("the answer %.60q has several lines; use --match exact, or cut it with --answer-after", text)
	}
	return norm.NFC.String(strings.Join(strings.Fields(text), " ")), nil
}

var numberText = text.LazyRegexp(`\A[-+]?([0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?\z`)

// decimal rewrites a number without exponent or thousands separators, which is the form that test.sh compares.
func decimal(text string) (string, error) {
	if numberText().MatchString(text) {
		if n, ok := new(big.Rat).SetString(strings.ReplaceAll(text, ",", "")); ok {
			digits, _ := n.FloatPrec()
			return n.FloatString(digits), nil
		}
	}
	return "", fmt.Errorf("the answer %.60q is not a number such as -1,234.5; mend it, cut it with --answer-after, or use --match last-line", text)
}

// A labelSet collects the distinct labels of a file. Its maps are keyed by foldLabel.
type labelSet struct {
	texts map[string]string // each label as it is written
	lines map[string]int    // the line on which each label first appears
	size  int               // the bytes that the list of labels takes in an instruction
}

func (s *labelSet) add(line int, labels []string) error {
	for _, label := range labels {
		key := foldLabel(label)
		if first, ok := s.texts[key]; ok {
			if first != label {
				return fmt.Errorf("the label %.60q cannot be told from %.60q on line %d; spell them alike", label, first, s.lines[key])
			}
			continue
		}
		s.size += len("- " + label + "\n")
		if s.size > maxAnswers {
			return fmt.Errorf("the labels take more than %d KiB, too much to list; if they are free text, rename their field to answer", maxAnswers>>10)
		}
		s.texts[key], s.lines[key] = label, line
	}
	return nil
}

// foldLabel removes a label's case, final full stop, and surrounding quotes or Markdown, as test.sh does before it compares.
func foldLabel(label string) string {
	for before := ""; label != before; {
		before = label
		label = cmp.Or(strings.TrimSpace(strings.TrimSuffix(label, ".")), label)
		if n := len(label); n > 2 && label[0] == label[n-1] && strings.Contains("*`\"'", label[:1]) {
			label = label[1 : n-1]
		}
	}
	return strings.ToLower(label)
}
