package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxDepth limits the nesting of a request's JSON, to protect recursive parsers' stacks. maxValues limits the number of values,
// since each takes far more memory parsed than as JSON. Both are far beyond any real request.
const (
	maxDepth  = 200
	maxValues = 500_000
)

var errSyntax = errors.New("the request is not valid JSON")

// strictJSON returns a request's body as the provider will get it, with invalid UTF-8 repaired. It refuses repeated keys,
// because parsers disagree on which one wins: the provider could act on a value that was never checked here.
func strictJSON(body string) (string, error) {
	body = validUTF8(body) // repair first, so that the checks see the bytes that the provider will get
	if err := checkKeys(body); err != nil {
		return "", err
	}
	if !gjson.Valid(body) {
		return "", errSyntax
	}
	return body, nil
}

// checkKeys enforces maxDepth and maxValues, and refuses repeated keys. It does not check the rest of the syntax.
func checkKeys(doc string) error {
	var (
		open   []map[string]bool // the keys of each open object or list
		last   string            // the latest string, with its quotes
		values int
	)
	for i := 0; i < len(doc); i++ {
		switch doc[i] {
		case '"':
			last = leadingString(doc[i:])
			i += len(last) - 1
		case '{', '[':
			open = append(open, nil)
			if len(open) > maxDepth {
				return fmt.Errorf("the request's JSON is nested more than %d deep", maxDepth)
			}
		case ',':
			values++
			if values > maxValues {
				return fmt.Errorf("the request's JSON holds more than %d values; send less", maxValues)
			}
		case '}', ']':
			open = open[:max(len(open)-1, 0)]
		case ':':
			if len(open) == 0 || len(last) < 2 {
				return errSyntax
			}
			if err := addKey(&open[len(open)-1], last); err != nil {
				return err
			}
			last = ""
		}
	}
	return nil
}

// leadingString returns the JSON string that s starts with, or all of s if that string does not end.
func leadingString(s string) string {
	for end := 1; ; {
		n := strings.IndexByte(s[end:], '"')
		if n < 0 {
			return s
		}
		before := s[end : end+n]
		backslashes := len(before) - len(strings.TrimRight(before, `\`))
		end += n + 1
		if backslashes%2 == 0 { // the quote is not escaped
			return s[:end]
		}
	}
}

// addKey adds the key that a JSON string literal spells to seen, and fails if it was there already.
func addKey(seen *map[string]bool, literal string) error {
	key := literal[1 : len(literal)-1]
	if strings.Contains(key, `\`) {
		var decoded string
		if json.Unmarshal([]byte(literal), &decoded) != nil {
			return errSyntax
		}
		key = decoded
	}
	if (*seen)[key] {
		return fmt.Errorf("the key %.80q appears twice in one object; send it once", key)
	}
	if *seen == nil {
		*seen = map[string]bool{}
	}
	(*seen)[key] = true
	return nil
}

// An object holds the fields that [pickFields] took from a JSON object, by name.
type object map[string]gjson.Result

// pickFields returns the named fields of the object v. It refuses a key that differs from a name only in letter case, since some
// servers ignore case and would act on a field that was never checked.
func pickFields(v gjson.Result, names ...string) (object, error) {
	if !v.IsObject() {
		return nil, notObjectError(v)
	}
	fields := object{}
	for key, value := range v.ForEach {
		if slices.Contains(names, key.Str) {
			fields[key.Str] = value
		} else if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(key.Str, name) }); i >= 0 {
			return fields, misspelledError(key.Str, names[i])
		}
	}
	return fields, nil
}

func notObjectError(v gjson.Result) error {
	return fmt.Errorf("expected a JSON object, not %.40q", v.Raw)
}

func misspelledError(key, name string) error {
	return fmt.Errorf("the key %q must be spelled %q", key, name)
}
