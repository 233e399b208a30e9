package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Object is a JSON object or a TOML table, as adapters read and write them.
type Object = map[string]any

// JSON encodes a value that is made of maps, lists, text, numbers and valid raw messages. The text ends with a newline.
func JSON(v any) string {
	var b strings.Builder
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	_ = e.Encode(v) // maps, lists, text, numbers and valid raw JSON always encode
	return b.String()
}

// HookList wraps one hook in the nested lists that every agent's settings expect under the name of an event.
func HookList(hook Object) []Object { return []Object{{"hooks": []Object{hook}}} }

// A Shape is the type that a setting's value must have. Name completes the message "X must be ...".
type Shape struct {
	Name string
	Fits func(any) bool
}

// These are the types of value that every agent's settings use: a string, a boolean and an object.
var (
	Text   = Shape{"a string", Is[string]}
	Toggle = Shape{"true or false", Is[bool]}
	Group  = Shape{"an object", Is[Object]}
)

// Is reports whether v is a T.
func Is[T any](v any) bool {
	_, ok := v.(T)
	return ok
}

// OneOf returns the [Shape] of a setting that must be one of words.
func OneOf(words ...string) Shape {
	return Shape{"one of " + strings.Join(words, ", "), func(v any) bool {
		word, ok := v.(string)
		return ok && slices.Contains(words, word)
	}}
}

// Allowed holds the agent's settings that a user may give, by their dotted paths. A parent of such a path need not be listed, and
// is then kept only if it holds an allowed setting. A parent that is listed as a [Group] must be an object.
type Allowed map[string]Shape

// Filter deletes from settings all that is not allowed, and returns the dropped paths. The error never quotes a value.
func (a Allowed) Filter(settings Object) (dropped []string, err error) { return a.filter(settings, "") }

func (a Allowed) filter(settings Object, prefix string) (dropped []string, err error) {
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		path := prefix + key
		shape, listed := a[path]
		inner, isGroup := settings[key].(Object)
		switch {
		case strings.Contains(key, "."), !listed && (!isGroup || !a.isParent(path)):
			delete(settings, key)
			dropped = append(dropped, path)
		case listed && !shape.Fits(settings[key]):
			return nil, fmt.Errorf("%s must be %s; mend it or take it out", path, shape.Name)
		case isGroup:
			more, err := a.filter(inner, path+".")
			if err != nil {
				return nil, err
			}
			dropped = append(dropped, more...)
			if !listed && len(inner) == 0 {
				delete(settings, key)
			}
		}
	}
	return dropped, nil
}

func (a Allowed) isParent(path string) bool {
	for other := range a {
		if strings.HasPrefix(other, path+".") {
			return true
		}
	}
	return false
}

// FilterJSON implements [Adapter.Settings] for an agent that has a settings.json. title is the agent's [Facts.Title].
func (a Allowed) FilterJSON(text, title string) (kept string, dropped []string, err error) {
	var settings Object
	err = json.Unmarshal([]byte(text), &settings)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + strings.Count(text[:syntax.Offset], "\n")
		return "", nil, fmt.Errorf("line %d is not valid JSON; give a settings.json as %s reads it", line, title)
	}
	if err != nil || settings == nil {
		return "", nil, fmt.Errorf("it is not a JSON object; give a settings.json as %s reads it", title)
	}
	if dropped, err = a.Filter(settings); err != nil {
		return "", nil, err
	}
	return JSON(settings), dropped, nil
}
