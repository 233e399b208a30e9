package oraclecheck

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/sandbox/egress"
	"github.com/cavesson-dev/cavesson/internal/trial/episode"
	"github.com/cavesson-dev/cavesson/internal/trial/oracle"
)

const (
	maxHosts  = 50
	maxOutput = 2000
)

// logs visits the contents of the files with this name in a try's folder, but for the agent's own.
func logs(dir, name string, visit func([]byte)) {
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() && slices.Contains([]string{"changes", oracle.UntouchedDir, oracle.ControlDir}, d.Name()) {
			return fs.SkipDir
		}
		if d.Name() != name {
			return nil
		}
		if data, err := os.ReadFile(path); err == nil {
			visit(data)
		}
		return nil
	})
}

func (f *Finding) noteHosts(dir string) {
	logs(dir, egress.File, func(data []byte) {
		for line := range bytes.Lines(data) {
			var c egress.Connection
			_ = json.Unmarshal(line, &c) // we wrote it
			list, host := &f.Denied, net.JoinHostPort(c.Host, strconv.Itoa(c.Port))
			if c.Allowed {
				list = &f.Reached
			}
			if len(*list) < maxHosts && !slices.Contains(*list, host) {
				*list = append(*list, host)
			}
		}
	})
}

func output(dir string) string {
	var all strings.Builder
	for _, name := range []string{episode.StderrFile, oracle.LogFile} {
		logs(dir, name, func(data []byte) { all.Write(data[max(len(data)-maxOutput/2, 0):]) })
	}
	return strings.ToValidUTF8(strings.TrimSpace(all.String()[max(all.Len()-maxOutput, 0):]), "")
}
