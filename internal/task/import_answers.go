package task

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A Match is a way to compare the agent's final text with an expected answer.
type Match string

// LastLine compares the final text's last line, Exact compares all of it, and Number compares the one number in its last line.
const (
	LastLine Match = "last-line"
	Exact    Match = "exact"
	Number   Match = "number"
)

// Answers holds the options for importing question-and-answer or labelled data. The zero value suits the usual layouts.
type Answers struct {
	// Question, Answer, ID and Split name fields of a row. If one is empty, the first row is searched for that field's usual names.
	Question, Answer, ID, Split string
	// Template, if set, is used as the question. Each {{FIELD}} in it is replaced with that field of the row.
	Template string
	// After, if set, cuts each answer down to what follows the last occurrence of this text.
	After string
	Match Match
	// Labelled makes each instruction list all possible answers. An answer field named like "label" implies it, unless Match is Number.
	Labelled bool
}

// Check refuses options that are invalid for any file.
func (a Answers) Check() error {
	switch {
	case !slices.Contains([]Match{"", LastLine, Exact, Number}, a.Match):
		return fmt.Errorf("%q is not a kind of match; use last-line, exact or number", a.Match)
	case a.Labelled && a.Match == Number:
		return errors.New("labels are compared as text; leave out --labelled or --match number")
	case a.Template != "" && a.Question != "":
		return errors.New("a template names its own fields; leave out --question or --template")
	case a.Template != "" && !placeholder().MatchString(a.Template):
		return errors.New("the template would give every task the same instruction; name a field in it, as in {{question}}")
	}
	return nil
}

// A question is one row of the file, after it has been validated.
type question struct {
	name, text string
	answers    []string
	split      Split
}

// An answersImport collects the rows of one file.
type answersImport struct {
	Answers
	questions []question
	lines     map[string]int // the line number of the row that has each folder name, keyed in lower case
	labels    labelSet
}

// ImportAnswers writes a task into out, a new or empty folder, for each row of a JSON Lines file, gzipped or not, and
// returns their number. If any row is bad it writes nothing.
func ImportAnswers(file, out string, a Answers) (n int, err error) {
	if err := a.Check(); err != nil {
		return 0, err
	}
	im := &answersImport{Answers: a, lines: map[string]int{}, labels: labelSet{texts: map[string]string{}, lines: map[string]int{}}}
	if err := im.readAll(file); err != nil {
		return 0, err
	}
	if len(im.questions) == 0 {
		return 0, fmt.Errorf(`%s holds no rows; write lines such as {"question": "2 + 2?", "answer": "4"}`, file)
	}
	if im.Labelled && len(im.labels.texts) < 2 {
		return 0, fmt.Errorf("%s has only one label, which the instruction would give away; add rows with others", file)
	}
	if err := writeDrafts(im.drafts(), out); err != nil {
		return 0, err
	}
	return len(im.questions), nil
}

// readAll reads every row of the file into im.questions. The first valid row decides which fields are used.
func (im *answersImport) readAll(file string) error {
	var fieldsChosen, fieldsFailed bool
	return eachLine(file, func(n int, line string) error {
		r, err := parseRow(line)
		if err != nil || fieldsFailed { // a failure to choose fields is reported once, not for every row
			return err
		}
		if !fieldsChosen {
			if err := im.chooseFields(r); err != nil {
				fieldsFailed = true
				return err
			}
			fieldsChosen = true
		}
		return im.add(n, r)
	})
}

func (im *answersImport) add(line int, r jsonRow) (err error) {
	var q question
	if q.text, err = r.fill(im.Template); err != nil {
		return err
	}
	if q.answers, err = im.answers(r); err != nil {
		return err
	}
	if q.split, err = r.split(im.Split); err != nil {
		return err
	}
	if q.name, err = im.name(r, q.text); err != nil {
		return err
	}
	im.lines[strings.ToLower(q.name)] = line
	im.questions = append(im.questions, q)
	if !im.Labelled {
		return nil
	}
	return im.labels.add(line, q.answers)
}

// name returns the folder name for a row. Without an ID field it is a hash of the question and not the line number, because the name
// decides the split (train, validation or test), and adding rows must not move a task to another split.
func (im *answersImport) name(r jsonRow, content string) (string, error) {
	if im.ID == "" {
		stem := fmt.Sprintf("q-%.5x", sha256.Sum256([]byte(content)))
		name := stem
		for n := 2; im.lines[name] != 0; n++ {
			name = fmt.Sprintf("%s-%d", stem, n)
		}
		return name, nil
	}
	id, err := r.text(im.ID)
	if err != nil {
		return "", err
	}
	name, err := folderName(id)
	if first := im.lines[strings.ToLower(name)]; first != 0 {
		return "", fmt.Errorf("this %s and that of line %d both give the folder %s; change one", text.EscapeLine(im.ID), first, name)
	}
	if slices.Contains([]string{splitsFile, "splits.yml", "task.toml", "instruction.md", "task.yaml"}, name) {
		return "", fmt.Errorf("a task cannot be named %s; change this %s", name, text.EscapeLine(im.ID))
	}
	return name, err
}

var (
	//go:embed templates/answers/task.toml
	answersSettings string
	//go:embed templates/answers/test.sh
	answersScript string
	//go:embed templates/answers/solve.sh
	answersSolution string
)

func (im *answersImport) drafts() (drafts []draft) {
	labels := slices.Sorted(maps.Values(im.labels.texts)) // sorted, since the order of the rows could reveal an answer
	script := strings.Replace(answersScript, "MATCH", string(im.Match), 1)
	note := im.gradingNote(labels)
	splits := map[Split][]string{}
	for _, q := range im.questions {
		splits[q.split] = append(splits[q.split], q.name)
		// Answers go only into data files, never into scripts, so that no shell can run one as code.
		drafts = append(drafts, draft{q.name, map[string]string{
			"task.toml":            answersSettings,
			"instruction.md":       protectFirstLine(q.text) + "\n\n" + note,
			"environment/.gitkeep": "", // Harbor requires this folder to exist
			"tests/test.sh":        script,
			"tests/answers.txt":    asLines("", q.answers),
			"tests/labels.txt":     asLines("", labels),
			"tests/folds.txt":      foldTable(slices.Concat(q.answers, labels)),
			"solution/solve.sh":    answersSolution,
			"solution/answer.txt":  q.answers[0] + "\n",
		}})
	}
	if im.Split != "" {
		drafts = append(drafts, splitsDraft(splits))
	}
	return drafts
}

// gradingNote returns the end of each instruction, which tells the agent what form its answer must take.
func (im *answersImport) gradingNote(labels []string) (text string) {
	what := "the answer"
	if im.Match == Number {
		what = "the number, in digits,"
	} else if im.Labelled {
		text, what = "Choose one of these labels:\n\n"+asLines("- ", labels)+"\n", "that one label"
	}
	if im.Match == Exact {
		return text + "Your final message must be " + what + " and nothing else.\n"
	}
	return text + "End your final message with a line that holds " + what + " and nothing else.\n"
}

// protectFirstLine prepends a blank line to a question whose first line would otherwise be removed as a canary comment.
func protectFirstLine(text string) string {
	if canary().FindString(text) != "" {
		return "\n" + text
	}
	return text
}

func asLines(prefix string, texts []string) string {
	var b strings.Builder
	for _, text := range texts {
		b.WriteString(prefix + text + "\n")
	}
	return b.String()
}

// foldTable returns folds.txt: the non-ASCII replacements that test.sh makes, so that grades do not depend on the machine's
// locales. It covers the other cases and decomposed forms of the letters in texts, typographic spaces, minus and quotes,
// and the byte-order mark that an editor may add to answers.txt.
func foldTable(texts []string) string {
	pairs := []string{"\ufeff\t ", "\u00a0\t ", "\u202f\t ", "\u2212\t-", "\u2018\t'", "\u2019\t'", "\u201c\t\"", "\u201d\t\""}
	letters := slices.DeleteFunc([]rune(strings.Join(texts, "")), func(r rune) bool { return r <= unicode.MaxASCII })
	slices.Sort(letters)
	for _, r := range slices.Compact(letters) {
		lower := string(unicode.ToLower(unicode.ToUpper(r)))
		for _, form := range []string{string(r), strings.ToUpper(lower), lower} {
			for _, from := range []string{form, strings.Map(lowerASCII, norm.NFD.String(form))} {
				if pair := from + "\t" + lower; from != lower && len(from) > 1 && !slices.Contains(pairs, pair) {
					pairs = append(pairs, pair)
				}
			}
		}
	}
	return asLines("", pairs)
}

func lowerASCII(r rune) rune {
	if r > unicode.MaxASCII {
		return r
	}
	return unicode.ToLower(r)
}
