package run

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/model/budget"
	"github.com/cavesson-dev/cavesson/internal/trial"
)

// An entry is a line of a journal. The first has the result and the receipt as the trial began, and so does the one
// for a finished episode. Those between have only the spend.
type entry struct {
	Result  *trial.Result  `json:"result,omitempty"`
	Receipt *trial.Receipt `json:"receipt,omitempty"`
	Played  bool           `json:"played,omitempty"`
	Usage   *budget.Usage  `json:"usage,omitempty"`
	Paid    *budget.Usage  `json:"paid,omitempty"`
}

// A journal tells what a trial had done when its process died or the power failed, and stays only with one that is in
// error. It is written by one goroutine at a time.
type journal struct {
	dir   string // the trial's
	begun bool
	err   error
}

// spareSuffix ends the name of a file beside the folder of a trial under way. It repeats what the trial's episodes cost,
// in case the journal itself is damaged.
const spareSuffix = ".spent"

// begin may be called again.
func (j *journal) begin(t *trial.Trial) error {
	if j.begun {
		return j.err
	}
	j.begun = true
	if len(t.Result.Steps) == 0 {
		t.Result.StartedAt = time.Now().UTC() // it may have waited for a worker
	}
	j.write(files.Save, entry{Result: &t.Result, Receipt: &t.Receipt})
	return j.err
}

// write keeps no file open, since a coordinator may have thousands of trials under way.
func (j *journal) write(store func(path string, data []byte) error, e entry) {
	if j.err != nil || !j.begun {
		return
	}
	line, err := json.Marshal(e)
	if err != nil {
		j.err = err
		return
	}
	j.err = store(filepath.Join(j.dir, trial.JournalFile), append(line, '\n'))
}

func (j *journal) spend(usage, paid budget.Usage) {
	j.write(files.Append, entry{Usage: &usage, Paid: &paid})
}

// end notes an episode that need never run again, once its files are on the disk.
func (j *journal) end(t *trial.Trial) error {
	status := t.Result.Status
	if j.err != nil || !j.begun || status == trial.Error || status == "" && t.GradesInPlace() {
		return j.err
	}
	if err := writeJSON(j.dir+spareSuffix, entry{Result: &t.Result, Receipt: &t.Receipt}); err != nil {
		return err
	}
	if err := files.Sync(j.dir, j.dir+spareSuffix); err != nil {
		return err
	}
	j.write(files.Append, entry{Result: &t.Result, Receipt: &t.Receipt, Played: true})
	return j.err
}

// readJournal returns how far the trial in dir got, or nil if it never began. Any line may be cut or missing.
func readJournal(dir string) *entry {
	state := readEntries(filepath.Join(dir, trial.JournalFile))
	var spare entry
	data, err := os.ReadFile(dir + spareSuffix)
	if err != nil || json.Unmarshal(data, &spare) != nil || spare.Result == nil || spare.Receipt == nil {
		return state
	}
	if state == nil || state.Result.Paid.Tokens() < spare.Result.Paid.Tokens() {
		spare.Result.Status, spare.Result.Reward = "", nil
		return &spare
	}
	return state
}

func readEntries(path string) *entry {
	data, _ := os.ReadFile(path)
	var state, spent entry
	for line := range bytes.Lines(data) {
		var e entry
		switch err := json.Unmarshal(line, &e); {
		case err != nil:
		case e.Result != nil && e.Receipt != nil:
			state, spent = e, entry{}
		case e.Usage != nil && e.Paid != nil:
			spent = e
		}
	}
	if state.Result == nil {
		return nil
	}
	if spent.Usage != nil {
		state.Result.Usage.Add(*spent.Usage)
		state.Result.Paid.Add(*spent.Paid)
	}
	return &state
}
