package fence

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

var baseEnv = []string{
	"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
	"HOME=" + Home,
	"USER=" + userName,
	"LOGNAME=" + userName,
	"LANG=C.UTF-8",
	"TERM=dumb",
	"TMPDIR=/tmp",
}

// Env returns the environment that every command starts from. Nothing in it
// comes from the host.
func Env() []string { return slices.Clone(baseEnv) }

// Forward turns entries of the form NAME=VALUE, or NAME for the host's value,
// into a Command.Env. Its errors hold no value.
func Forward(entries []string) (env []string, err error) {
	for _, entry := range entries {
		name, value, set := strings.Cut(entry, "=")
		if name == "" {
			return nil, errors.New("a variable has no name; write NAME or NAME=VALUE")
		}
		if !set {
			if value, set = os.LookupEnv(name); !set {
				return nil, fmt.Errorf("%s is not set; export it, or write %[1]s=VALUE", name)
			}
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

// environ returns Env with the command's additions, and each name once.
func (c Command) environ() []string {
	env := Env()
	for _, entry := range c.Env {
		name, _, _ := strings.Cut(entry, "=")
		env = slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") })
		env = append(env, entry)
	}
	return env
}
