package compare

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
	"github.com/cavesson-dev/cavesson/internal/run/runfolder"
)

const (
	maxCSVBytes = 128 << 20
	// maxTitleRows is how many rows may stand above the header.
	maxTitleRows = 20
)

var columns = []string{"harness", "task", "rep", "reward"}

type rowKey struct {
	candidate *candidate
	task      string
	rep       int32
}

type position struct {
	path string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.path, p.line) }

// A sheet is a CSV file that has been read as far as its header.
type sheet struct {
	*csv.Reader
	header []string // in lower case
	at     []int    // where the columns are
}

func (l *loader) readCSV(path string) error {
	data, err := text.ReadFile(path, maxCSVBytes)
	if err != nil {
		return err
	}
	if !bytes.Contains(data, []byte("\n")) { // as spreadsheets save "CSV (Macintosh)"
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	s, err := openSheet(data)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	var rewards rewardParser
	rows := len(l.rowSeen)
	for {
		row, err := s.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf("%s:%d: %w; put the whole field in quotes, and double those within it", path, bad.StartLine, bad.Err)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		line, _ := s.FieldPos(0)
		if err := l.addRow(s, row, position{path, line}, &rewards); err != nil {
			return fmt.Errorf("%s:%d: %w", path, line, err)
		}
	}
	if rows == len(l.rowSeen) {
		return fmt.Errorf("%s has no results under its header; add a row for each trial", path)
	}
	return rewards.settle()
}

// openSheet finds the header, and the delimiter with it.
func openSheet(data []byte) (*sheet, error) {
	lacking := columns
	for _, comma := range ",;\t|" {
		r := csv.NewReader(bytes.NewReader(data))
		r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = comma, -1, true, comma != '\t'
		for range maxTitleRows + 1 {
			row, _ := r.Read() // a title need not be valid CSV
			s := &sheet{Reader: r}
			for _, name := range row {
				s.header = append(s.header, strings.ToLower(strings.TrimSpace(name)))
			}
			absent := slices.DeleteFunc(slices.Clone(columns), func(name string) bool { return slices.Contains(s.header, name) })
			if len(absent) == 0 {
				return s, s.locate()
			}
			if len(absent) < len(lacking) {
				lacking = absent
			}
		}
	}
	return nil, fmt.Errorf("no column is named %s; start the file with a header such as %s",
		strings.Join(lacking, " or "), strings.Join(columns, ","))
}

func (s *sheet) locate() error {
	for s.header[len(s.header)-1] == "" { // a trailing delimiter makes no column
		s.header = s.header[:len(s.header)-1]
	}
	for _, name := range columns {
		at := slices.Index(s.header, name)
		if slices.Contains(s.header[at+1:], name) {
			return fmt.Errorf("two columns are named %s; rename one", name)
		}
		s.at = append(s.at, at)
	}
	return nil
}

func (l *loader) addRow(s *sheet, row []string, at position, rewards *rewardParser) error {
	filled := 0
	for i := range row {
		if row[i] = strings.TrimSpace(row[i]); row[i] != "" {
			filled = i + 1
		}
	}
	if filled == 0 || slices.EqualFunc(row[:filled], s.header, isColumn) { // files that were joined repeat the header
		return nil
	}
	if len(row) <= slices.Max(s.at) || filled > len(s.header) {
		return fmt.Errorf("the row has %s and the header %d; give each column one, in quotes if it holds %q",
			count(len(row), "field"), len(s.header), s.Comma)
	}
	name, task := tidyName(row[s.at[0]]), tidyName(row[s.at[1]])
	rep, repErr := parseRep(row[s.at[2]])
	o, rewardErr := rewards.parse(row[s.at[3]], at)
	if err := cmp.Or(checkName("harness", name), checkName("task", task), repErr, rewardErr); err != nil {
		return err
	}
	c := l.candidate(identity{label: name}, candidate{Candidate: runfolder.Candidate{Label: name, Harness: name}, source: at.path, fromCSV: true})
	key := rowKey{c, task, rep}
	if first, twice := l.rowSeen[key]; twice {
		return fmt.Errorf("repetition %d of %.80q on %.80q is also at %v; remove one, or give it another rep", rep, name, task, first)
	}
	if _, seen := l.taskSeen[task]; !seen {
		l.taskSeen[task] = origin{}
	}
	o.rep = rep
	l.rowSeen[key], c.byTask[task] = at, append(c.byTask[task], o)
	l.widen(o.reward)
	return nil
}

func isColumn(field, name string) bool {
	return strings.EqualFold(strings.TrimPrefix(field, "\ufeff"), name)
}

var (
	decimal = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	// grouped numbers, such as 1,234, may hold a decimal mark or a thousands separator.
	grouped = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

func parseRep(text string) (int32, error) {
	whole := text
	if at := strings.IndexAny(text, ".,"); at >= 0 && len(text)-at <= 3 && strings.Trim(text[at+1:], "0") == "" {
		whole = text[:at] // tools that hold every number as a float write 1.0
	}
	rep, err := strconv.ParseUint(whole, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("the rep %.80q is not a whole number from 0 to 2147483647; number the repetitions 1, 2, 3", text)
	}
	return int32(rep), nil
}

// A rewardParser reads one file's rewards. It takes a point or a comma for the decimal mark, and settle checks
// that the file as a whole bears that out.
type rewardParser struct{ point, comma mark }

type mark struct {
	certain bool  // some reward can only be read with this decimal mark
	doubt   error // for the first that can be read either way
}

func (p *rewardParser) parse(text string, at position) (outcome, error) {
	number := strings.Replace(text, "\u2212", "-", 1)
	switch {
	case text == "":
		return outcome{state: failed}, nil
	case strings.EqualFold(text, "true"):
		number = "1"
	case strings.EqualFold(text, "false"):
		number = "0"
	}
	reward, err := strconv.ParseFloat(strings.Replace(number, ",", ".", 1), 64)
	if err != nil || !decimal.MatchString(number) {
		return outcome{}, fmt.Errorf("the reward %.80q is not a finite number; write one like 0.5, or nothing for a trial in error", text)
	}
	if strings.Contains(number, ",") {
		p.comma.note(number, at)
	} else if strings.Contains(number, ".") {
		p.point.note(number, at)
	}
	return outcome{state: graded, reward: reward}, nil
}

func (m *mark) note(number string, at position) {
	if !grouped.MatchString(number) {
		m.certain = true
	} else if m.doubt == nil {
		m.doubt = fmt.Errorf("%v: the reward %q may hold a decimal mark or a thousands separator; "+
			"write every reward with a decimal point and no separator", at, number)
	}
}

func (p *rewardParser) settle() error {
	switch {
	case !p.comma.certain:
		return p.comma.doubt
	case p.point.certain:
		return cmp.Or(p.comma.doubt, p.point.doubt)
	}
	return p.point.doubt
}
