package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cavesson-dev/cavesson/internal/base/digest"
	"github.com/cavesson-dev/cavesson/internal/base/secret"
)

// Env is the environment variables that the operator has named for a fence.
type Env struct {
	Values map[string]string
	// Private names the variables that may hold a secret: those taken from the host, and those whose name says so.
	Private []string
	// Secrets are the values of those variables that look like secrets. They must be kept out of everything that is stored.
	Secrets []string
}

// ParseEnv reads entries of the forms NAME=VALUE and NAME. The latter takes the host's value, through lookup.
func ParseEnv(texts []string, lookup func(string) (string, bool)) (Env, error) {
	e := Env{Values: map[string]string{}}
	for _, text := range texts {
		name, value, given := strings.Cut(text, "=")
		if !isName(name) || strings.ContainsRune(value, 0) {
			// The message does not quote the text, which may be a key.
			return e, errors.New("write NAME or NAME=VALUE, with only letters, digits and _ in the name")
		}
		if !given {
			var set bool
			if value, set = lookup(name); !set {
				return e, fmt.Errorf("%s is not set; set it, or write %[1]s=VALUE", name)
			}
		}
		if !given || soundsSecret(name) {
			e.Private = append(e.Private, name)
			if secret.InVariable(name, value) {
				e.Secrets = append(e.Secrets, value)
			}
		}
		e.Values[name] = value
	}
	return e, nil
}

func isName(name string) bool {
	return name != "" && (name[0] < '0' || name[0] > '9') &&
		strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// soundsSecret reports whether a word of a variable's name ends in a word such as "key". So APIKEY matches, and
// GIT_AUTHOR_NAME does not.
func soundsSecret(name string) bool {
	return slices.ContainsFunc(strings.Fields("key token secret pass password passwd credential credentials auth"), func(word string) bool {
		return strings.Contains(strings.ToLower(name)+"_", word+"_")
	})
}

// Names returns the variables' names in order.
func (e Env) Names() []string { return slices.Sorted(maps.Keys(e.Values)) }

// Entries returns each variable as NAME=VALUE.
func (e Env) Entries() (entries []string) {
	for _, name := range e.Names() {
		entries = append(entries, name+"="+e.Values[name])
	}
	return entries
}

// Under returns the entries of a task's environment that e does not override.
func (e Env) Under(task []string) []string {
	return slices.DeleteFunc(slices.Clone(task), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := e.Values[name]
		return replaced
	})
}

// Digest identifies the variables that are not private, so that a key can be replaced without changing the digest. It is "" if
// there are none.
func (e Env) Digest() string {
	var parts []string
	for _, name := range e.Names() {
		if value := e.Values[name]; !slices.Contains(e.Private, name) && !slices.Contains(e.Secrets, value) {
			parts = append(parts, name, value)
		}
	}
	if parts == nil {
		return ""
	}
	return digest.Of(parts...)
}

// CheckKeys returns an error if a variable's value contains one of the model's keys.
func CheckKeys(keys []string, envs ...Env) error {
	for _, env := range envs {
		for name, value := range env.Values {
			if slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(value, key) }) {
				return fmt.Errorf("%s holds the model's key, which never enters a fence; leave it out, or use another key", name)
			}
		}
	}
	return nil
}
