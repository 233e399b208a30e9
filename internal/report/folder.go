package report

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// A folder is where a report goes.
type folder struct {
	dir   string
	stale []string // an earlier report's files and folders, parents first

	mu    sync.Mutex
	list  *os.File
	made  map[string]bool // folders
	files int
	bytes int64
}

// open removes the earlier report, its list last, and starts a new list.
func (f *folder) open() (err error) {
	for _, name := range slices.Backward(f.stale) { // the list's name sorts first
		if err := os.Remove(filepath.Join(f.dir, name)); err != nil {
			return err
		}
	}
	f.stale = nil
	if err = os.MkdirAll(f.dir, 0o755); err == nil {
		f.list, err = create(filepath.Join(f.dir, listFile))
	}
	if err != nil {
		return err
	}
	if _, err = f.list.WriteString(listHeader + "\n"); err != nil {
		err = errors.Join(err, f.list.Close(), os.Remove(f.list.Name()))
	}
	return err
}

func create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
}

// write adds a file, at most one folder deep. Its name is ours, and never holds one from the run.
func (f *folder) write(name string, data []byte) error {
	if err := f.announce(name, len(data)); err != nil {
		return err
	}
	file, err := create(filepath.Join(f.dir, name))
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

func (f *folder) announce(name string, size int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if dir, _, nested := strings.Cut(name, "/"); nested && !f.made[dir] {
		if _, err := f.list.WriteString(dir + "/\n"); err != nil {
			return err
		}
		if err := os.Mkdir(filepath.Join(f.dir, dir), 0o755); err != nil {
			return err
		}
		f.made[dir] = true
	}
	f.files, f.bytes = f.files+1, f.bytes+int64(size)
	_, err := f.list.WriteString(name + "\n")
	return err
}

// The list of a report's files. Each is named there before it is made, so a report that was cut short is known too.
const (
	listFile   = ".cavesson-report"
	listHeader = "The files of a cavesson report. A new report replaces these and no others."
)

// runFolders belong to a run or an evolution, and proposers read some of them.
var runFolders = []string{"trials", "oracle", "running", "modules", "history", "candidates", "runs", "winner"}

// chooseFolder refuses a place where a report would do harm. It only looks.
func chooseFolder(out, runDir string) (*folder, error) {
	if strings.TrimSpace(out) == "" {
		return nil, errors.New("-o is empty; name a new folder, such as report")
	}
	dir, err := resolve(out)
	if err != nil {
		return nil, fmt.Errorf("cannot tell where -o %s leads: %w; name another folder", out, err)
	}
	for at := dir; at != filepath.Dir(at); at = filepath.Dir(at) {
		for _, name := range runFolders {
			if same(at, filepath.Join(runDir, name)) || strings.EqualFold(filepath.Base(at), name) && same(filepath.Dir(at), runDir) {
				return nil, fmt.Errorf("-o %s is inside the run's %s folder; name a folder beside that one", out, name)
			}
		}
	}
	f := &folder{dir: dir, made: map[string]bool{}}
	if err := f.survey(); err != nil {
		return nil, fmt.Errorf("-o %s %w; name a new or empty folder, or one that holds only an earlier report", out, err)
	}
	return f, nil
}

// resolve follows the links in the part of a path that exists.
func resolve(name string) (string, error) {
	if !filepath.IsAbs(name) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		name = here + string(filepath.Separator) + name // Join would drop a link before a `..`
	}
	if _, err := os.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
		return filepath.EvalSymlinks(name)
	}
	parent, last := filepath.Split(strings.TrimRight(filepath.FromSlash(name), string(filepath.Separator)))
	if last == ".." || parent == "" {
		return "", fs.ErrNotExist
	}
	parent, err := resolve(parent)
	if err != nil {
		return "", err
	}
	name = filepath.Join(parent, last)
	if _, err := os.Lstat(name); err == nil { // a link to nothing, which the slash after it hid
		return filepath.EvalSymlinks(name)
	}
	return name, nil
}

func same(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// survey fails unless all that the folder holds is on an earlier report's list.
func (f *folder) survey() error {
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

// readList returns nothing unless path is a report's list.
func readList(path string) map[string]bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	if !lines.Scan() || strings.TrimPrefix(lines.Text(), "\ufeff") != listHeader {
		return nil
	}
	listed := map[string]bool{listFile: true}
	for lines.Scan() {
		listed[lines.Text()] = true
	}
	return listed
}
