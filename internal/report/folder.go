package report

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cavesson-dev/cavesson/internal/base/files"
	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// A report lists its files in listFile, so that a later report can remove them and nothing else. Each file is listed
// before it is created, so the list covers an interrupted report too.
const (
	listFile   = ".cavesson-report"
	listHeader = "The files of a cavesson report. A new report replaces these and no others."
)

// runFolders are the subfolders of a run or an evolution. No report may go there, since an evolution's proposing agent reads some.
var runFolders = []string{"trials", "oracle", "running", "modules", "history", "records", "candidates", "runs", "winner"}

// An outFolder is the folder that a report is written to.
type outFolder struct {
	dir   string
	stale []string // The files and folders of an earlier report, with each folder before its contents.

	mu       sync.Mutex // Guards the fields below.
	list     *os.File
	madeDirs map[string]bool
	files    int
	bytes    int64
}

// chooseFolder checks that a report can be written to out without harming the run or a user's files. It changes nothing.
func chooseFolder(out, runDir string) (*outFolder, error) {
	if strings.TrimSpace(out) == "" {
		return nil, errors.New("-o is empty; name a new folder, such as report")
	}
	dir, err := resolve(out)
	if err != nil {
		return nil, fmt.Errorf("cannot tell where -o %s leads: %w; name another folder", out, err)
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		inRun := files.Same(filepath.Dir(at), runDir)
		for _, name := range runFolders { // The comparison by name catches a subfolder that does not exist yet.
			if files.Same(at, filepath.Join(runDir, name)) || inRun && strings.EqualFold(filepath.Base(at), name) {
				return nil, fmt.Errorf("-o %s is inside the run's %s folder; name a folder beside that one", out, name)
			}
		}
	}
	f := &outFolder{dir: dir, madeDirs: map[string]bool{}}
	if err := f.findStale(); err != nil {
		return nil, fmt.Errorf("-o %s %w; name a new or empty folder, or one that holds only an earlier report", out, err)
	}
	return f, nil
}

// resolve follows the symbolic links in the part of a path that exists. Unlike [files.Resolve], it refuses a dangling
// link, a path through a file, and ".." after a missing folder.
func resolve(name string) (string, error) {
	name, err := files.Abs(name)
	if err != nil {
		return "", err
	}
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return filepath.EvalSymlinks(name)
	}
	parent, last := filepath.Split(strings.TrimRight(filepath.FromSlash(name), string(filepath.Separator)))
	if last == ".." || parent == "" {
		return "", fs.ErrNotExist
	}
	if parent, err = resolve(parent); err != nil {
		return "", err
	}
	name = filepath.Join(parent, last)
	if _, err := os.Lstat(name); err == nil { // This is a dangling link, which a trailing slash hid from the first Lstat.
		return filepath.EvalSymlinks(name)
	}
	return name, nil
}

// findStale records the files of an earlier report, and fails if the folder holds anything else.
func (f *outFolder) findStale() error {
	if info, err := os.Lstat(f.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && !info.IsDir() {
		return errors.New("is a file")
	}
	listed := readList(filepath.Join(f.dir, listFile))
	return fs.WalkDir(os.DirFS(f.dir), ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("cannot be read (%w)", err)
		case name == ".":
			return nil
		case e.IsDir() && listed[name+"/"], e.Type().IsRegular() && listed[name]:
			f.stale = append(f.stale, name)
			return nil
		}
		return fmt.Errorf("holds %q, which no report wrote", name)
	})
}

// readList returns the names in an earlier report's list, or nil if path is not such a list.
func readList(path string) map[string]bool {
	data, _ := text.ReadFile(path, 1<<30) // On an error, data has no valid header, so the result is nil.
	lines := bufio.NewScanner(bytes.NewReader(data))
	if !lines.Scan() || lines.Text() != listHeader {
		return nil
	}
	listed := map[string]bool{listFile: true}
	for lines.Scan() {
		listed[lines.Text()] = true
	}
	return listed
}

// open removes the earlier report, and starts the list of the new report's files.
func (f *outFolder) open() (err error) {
	for _, name := range slices.Backward(f.stale) { // listFile sorts first, so it is removed last.
		if err := os.Remove(filepath.Join(f.dir, name)); err != nil {
			return err
		}
	}
	f.stale = nil
	if err := os.MkdirAll(f.dir, 0o755); err != nil {
		return err
	}
	if f.list, err = f.create(listFile); err != nil {
		return err
	}
	if _, err := f.list.WriteString(listHeader + "\n"); err != nil {
		return errors.Join(err, f.list.Close(), os.Remove(f.list.Name()))
	}
	return nil
}

func (f *outFolder) create(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(f.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
}

// write adds a file to the report. Its name must never contain text from the run, which is untrusted.
func (f *outFolder) write(name string, data []byte) error {
	if err := f.addToList(name, len(data)); err != nil {
		return err
	}
	file, err := f.create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// addToList records in listFile, and counts, a file that is about to be written. It first records and makes any new folder above it.
func (f *outFolder) addToList(name string, size int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for end, c := range name {
		dir := name[:end]
		if c != '/' || f.madeDirs[dir] {
			continue
		}
		if _, err := f.list.WriteString(dir + "/\n"); err != nil {
			return err
		}
		if err := os.Mkdir(filepath.Join(f.dir, dir), 0o755); err != nil {
			return err
		}
		f.madeDirs[dir] = true
	}
	f.files++
	f.bytes += int64(size)
	_, err := f.list.WriteString(name + "\n")
	return err
}
