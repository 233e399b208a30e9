package eval

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const clientFile = "../../../python/cavesson/client/_result.py"

// pythonClasses maps the name of each class to its fields, by their names in JSON, and those to their annotations.
type pythonClasses map[string]map[string]string

func TestThePythonClientHasEveryField(t *testing.T) {
	t.Parallel()
	var result Result
	fillIn(reflect.ValueOf(&result).Elem())
	result.Usage, result.Paid, result.Trials[0].Usage = result.Usage.WithCost(1), result.Paid.WithCost(1), result.Usage.WithCost(1)
	data, err := json.Marshal(result)
	if err != nil {
		t.Fatal(err)
	}
	var printed any
	if err := json.Unmarshal(data, &printed); err != nil {
		t.Fatal(err)
	}
	readClasses(t).check(t, "Result", "Result", printed)
}

// fillIn sets every exported field, so that omitempty leaves none out.
func fillIn(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fillIn(field)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillIn(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillIn(v.Index(0))
	case v.Kind() == reflect.String:
		v.SetString("text")
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type())) // This panics for a kind of field that the test must learn to fill.
	}
}

func readClasses(t *testing.T) pythonClasses {
	source, err := os.ReadFile(clientFile)
	if err != nil {
		t.Fatal(err)
	}
	class := regexp.MustCompile(`(?m)^class (\w+)(?:\((\w+)\))?:\n((?:(?: .*)?\n)*)`)
	field := regexp.MustCompile(`(?m)^    (\w+?)_?: (.+?)(?: \| None)?(?: = .*)?$`)
	classes := pythonClasses{}
	for _, c := range class.FindAllStringSubmatch(string(source), -1) {
		fields := map[string]string{}
		maps.Copy(fields, classes[c[2]])
		for _, f := range field.FindAllStringSubmatch(c[3], -1) {
			fields[f[1]] = f[2]
		}
		classes[c[1]] = fields
	}
	return classes
}

// check compares the JSON value at path with the client's annotation for it.
func (classes pythonClasses) check(t *testing.T, path, annotation string, value any) {
	var fits bool
	switch value := value.(type) {
	case bool:
		fits = annotation == "bool"
	case float64:
		fits = annotation == "int" || annotation == "float"
	case string:
		fits = annotation == "str" || annotation == "Path" || strings.HasPrefix(annotation, "Literal[")
	case []any:
		var item string
		item, fits = strings.CutPrefix(strings.TrimSuffix(annotation, ", ...]"), "tuple[")
		classes.check(t, path+"[]", item, value[0])
	case map[string]any:
		fits = classes[annotation] != nil
		for name, member := range value {
			classes.check(t, path+"."+name, classes[annotation][name], member)
		}
		for name := range classes[annotation] {
			if value[name] == nil {
				t.Errorf("%s has %s.%s, which eval does not print", clientFile, path, name)
			}
		}
	}
	if !fits {
		t.Errorf("eval prints %s as %T, and its annotation is %q; bring %s up to date", path, value, annotation, clientFile)
	}
}
