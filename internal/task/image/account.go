package image

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/text"
)

// An Account is a user of an image.
type Account struct {
	Name     string
	UID, GID int
	Home     string
}

// Account looks up USER or USER:GROUP, each a name or a number. "" is the image's own user. As in Docker, a number
// need not be listed: it then has group 0 and the home "/", and is its own name.
func (i *Image) Account(user string) (Account, error) {
	user, group, _ := strings.Cut(cmp.Or(user, i.User), ":")
	user = cmp.Or(user, "0")
	row, uid, err := i.row("/etc/passwd", user, 6)
	if err != nil {
		return Account{}, err
	}
	a := Account{Name: user, UID: uid, Home: "/"}
	if row != nil {
		a.Name, a.Home = row[0], path.Join("/", row[5])
		a.GID, _ = number(row[3])
	} else if uid == 0 {
		a.Name, a.Home = "root", "/root"
	}
	if group != "" {
		_, a.GID, err = i.row("/etc/group", group, 3)
	}
	return a, err
}

// row returns the line of a passwd or group file for a name or a number, and its id. A number and root need no line.
func (i *Image) row(file, name string, fields int) (row []string, id int, err error) {
	var data []byte
	found, err := existing(i.Layers, file)
	if err == nil {
		data, err = text.ReadFile(found.host(), 16<<20)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, fmt.Errorf("cannot read the image's %s: %w", file, err)
	}
	want, numeric := number(name)
	for line := range strings.Lines(string(data)) {
		if row = strings.Split(strings.TrimSpace(line), ":"); len(row) < fields {
			continue
		}
		if id, ok := number(row[2]); ok && (numeric && id == want || !numeric && row[0] == name) {
			return row, id, nil
		}
	}
	if !numeric && name != "root" {
		return nil, 0, fmt.Errorf("the image's %s has no %q; use a name that it has, or a number", file, name)
	}
	return nil, want, nil
}

func number(text string) (int, bool) {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, false
	}
	return int(n), true
}
