package task

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

const (
	maxAnswer  = 4 << 10
	maxAnswers = 16 << 10 // of a row, and of all labels: test.sh reads the last 32 KiB of a file
)

var (
	questionFields = []string{"question", "input", "text", "prompt", "problem"}
	answerFields   = []string{"answer", "answers", "output", "label", "labels", "target"}
	labelFields    = []string{"label", "labels", "label_text", "class", "category"}
)

// chooseFields settles, from the first row, all that the user left open.
func (a *Answers) chooseFields(r record) error {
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
	a.ID, a.Split, a.Match = cmp.Or(a.ID, r.find("id", "task_id")), cmp.Or(a.Split, r.find("split")), cmp.Or(a.Match, LastLine)
	a.Labelled = a.Labelled || a.Match != Number && slices.Contains(labelFields, strings.ToLower(a.Answer))
	return nil
}

// answers returns a row's accepted answers, each on one line.
func (a *Answers) answers(r record) ([]string, error) {
	answers, err := r.texts(a.Answer)
	for i := 0; i < len(answers) && err == nil; i++ {
		answers[i], err = a.answer(answers[i])
	}
	if len(strings.Join(answers, "\n")) > maxAnswers {
		err = cmp.Or(err, fmt.Errorf("the answers take more than %d KiB; keep fewer", maxAnswers>>10))
	}
	return answers, err
}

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

// decimal writes a number out in full, as test.sh reads one.
func decimal(text string) (string, error) {
	if numberText().MatchString(text) {
		if n, ok := new(big.Rat).SetString(strings.ReplaceAll(text, ",", "")); ok {
			digits, _ := n.FloatPrec()
			return n.FloatString(digits), nil
		}
	}
	return "", fmt.Errorf("the answer %.60q is not a number such as -1,234.5; mend it, cut it with --answer-after, or use --match last-line", text)
}
