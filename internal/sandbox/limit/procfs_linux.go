package limit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// read returns the content of a file in /proc or a cgroup, or "" if it has gone, as a process's files may at any moment.
func read(dir, name string) string {
	data, _ := os.ReadFile(dir + "/" + name)
	return string(data)
}

// write sets one of the kernel's files. It never creates a file, so a setting that the kernel lacks is an error.
func write(dir, name string, value any) error {
	f, err := os.OpenFile(dir+"/"+name, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(f, value)
	return errors.Join(err, f.Close())
}

// number returns the number that text starts with, or 0.
func number(text string) int64 {
	for word := range strings.FieldsSeq(text) {
		n, _ := strconv.ParseInt(word, 10, 64)
		return n
	}
	return 0
}

// sum adds up the numbers on the lines that start with one of the keys.
func sum(text string, keys ...string) (total int64) {
	for line := range strings.Lines(text) {
		for _, key := range keys {
			if rest, ok := strings.CutPrefix(line, key); ok {
				total += number(rest)
			}
		}
	}
	return total
}

// names lists at most n entries of a folder.
func names(dir string, n int) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	list, _ := f.Readdirnames(n) // An error means that the folder is empty or has gone.
	return list, nil
}

// processIDs lists the processes in a /proc. It returns none if that has gone with its fence.
func processIDs(proc string) []string {
	entries, _ := names(proc, -1)
	return slices.DeleteFunc(entries, func(name string) bool { return number(name) == 0 })
}

// mount is a line of mountinfo.
type mount struct {
	id                    int64
	root, point, kind     string
	options, superOptions []string
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func parseMounts(mountinfo string) (mounts []mount) {
	for line := range strings.Lines(mountinfo) {
		before, after, _ := strings.Cut(line, " - ")
		if a, b := strings.Fields(before), strings.Fields(after); len(a) >= 6 && len(b) >= 2 {
			mounts = append(mounts, mount{
				id: number(a[0]), root: unescape.Replace(a[3]), point: unescape.Replace(a[4]), kind: b[0],
				options: strings.Split(a[5], ","), superOptions: strings.Split(b[len(b)-1], ","),
			})
		}
	}
	return mounts
}
