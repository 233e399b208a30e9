package fence

import (
	"cmp"
	"path"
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

// env returns what takes the place of Env's own values in an image.
func (r *Root) env() []string {
	if r == nil {
		return nil
	}
	name := r.User
	if name == "" && r.UID == 0 {
		name = "root"
	}
	name = cmp.Or(name, userName)
	return []string{"HOME=" + r.home(), "USER=" + name, "LOGNAME=" + name}
}

func (r *Root) home() string {
	if r == nil {
		return Home
	}
	return path.Clean(cmp.Or(r.Home, "/"))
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
