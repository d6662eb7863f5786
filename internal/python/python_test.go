package python

import (
	"encoding/hex"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
)

// ask runs a script on a real interpreter and decodes the JSON that it prints.
func ask(t *testing.T, script string, answer any) {
	t.Helper()
	out, err := exec.Command(testenv.Python(t, "airflow"), "-c", script).Output()
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(out, answer); err != nil {
		t.Fatal(err)
	}
}

func sameJSON(a, b []byte) bool {
	normal := func(text []byte) string {
		var value any
		if json.Unmarshal(text, &value) != nil {
			return "invalid " + string(text)
		}
		out, _ := json.Marshal(value)
		return string(out)
	}
	return normal(a) == normal(b)
}

func TestReprsAndPicklesAgreeWithPython(t *testing.T) {
	var cases []struct {
		JSON, Repr string
		Pickles    []string
	}
	ask(t, `
import json, pickle, random
random.seed(1)
def make(depth):
    kind = random.randrange(7 if depth else 5)
    if kind == 0: return random.choice([None, True, False])
    if kind == 1: return random.randint(-9, 9) * 10 ** random.randrange(25)
    if kind == 2: return random.choice([1.0, random.random()]) * 10.0 ** random.randint(-20, 20)
    if kind < 5: return "".join(random.choices("ab '\"\\\n\t\x00\x7f\xa0é€\u2028😀(),:=", k=random.randrange(6)))
    if kind == 5: return [make(depth - 1) for _ in range(random.randrange(4))]
    return {str(make(0)): make(depth - 1) for _ in range(random.randrange(4))}
values = [make(3) for _ in range(500)]
print(json.dumps([{"json": json.dumps(v), "repr": repr(v), "pickles": [pickle.dumps(v, p).hex() for p in (2, 4, 5)]} for v in values]))
`, &cases)
	for _, c := range cases {
		if got := Repr([]byte(c.JSON)); got != c.Repr {
			t.Errorf("Repr(%s) = %s, want %s", c.JSON, got, c.Repr)
		}
		if got, _, err := ParseRepr(c.Repr); err != nil || !sameJSON(got, []byte(c.JSON)) {
			t.Errorf("ParseRepr(%s) = %s, %v", c.Repr, got, err)
		}
		for _, encoded := range c.Pickles {
			data, _ := hex.DecodeString(encoded)
			if got, err := Unpickle(data); err != nil || !sameJSON(got, []byte(c.JSON)) {
				t.Errorf("Unpickle of %s = %s, %v", c.Repr, got, err)
			}
		}
	}
}

func TestPickledObjectsAreDataAndNeverRun(t *testing.T) {
	var pickles []string
	ask(t, `
import collections, datetime, decimal, json, pickle
class Prints:
    def __reduce__(self): return print, ("ran",)
loop = []; loop.append(loop)
conf = {"call": Prints(), 1: {3, 2}, "day": datetime.date(2026, 3, 4), "at": datetime.datetime(2026, 3, 4, 5, 6, 7),
        "sum": decimal.Decimal("1.5"), "ordered": collections.OrderedDict(a=(1,)), "default": collections.defaultdict(int, a=1)}
print(json.dumps([pickle.dumps(v, 4).hex() for v in (conf, loop)]))
`, &pickles)
	conf, _ := hex.DecodeString(pickles[0])
	want := `{"call":"<<non-serializable: print>>","1":[2,3],"day":"2026-03-04","at":"2026-03-04T05:06:07","sum":"1.5","ordered":{"a":[1]},"default":{"a":1}}`
	if got, err := Unpickle(conf); err != nil || !sameJSON(got, []byte(want)) {
		t.Errorf("got %s, %v", got, err)
	}
	loop, _ := hex.DecodeString(pickles[1])
	for name, data := range map[string][]byte{"cyclic": loop, "cut": conf[:len(conf)/2], "empty": nil} {
		if _, err := Unpickle(data); err == nil {
			t.Errorf("a %s pickle is accepted", name)
		}
	}
}

func TestFunctionSourceAgreesWithInspect(t *testing.T) {
	var modules []struct {
		Source    string
		Functions map[string]string
	}
	ask(t, `
import argparse, dataclasses, inspect, json, textwrap, asyncio.tasks
def functions(module):
    owners = [module] + [c for c in vars(module).values() if inspect.isclass(c)]
    return {f.__qualname__: inspect.getsource(f) for o in owners for f in vars(o).values()
            if inspect.isfunction(f) and f.__code__.co_filename == module.__file__ and f.__name__ != "<lambda>"}
print(json.dumps([{"source": inspect.getsource(m), "functions": functions(m)} for m in (argparse, dataclasses, textwrap, asyncio.tasks)]))
`, &modules)
	for _, module := range modules {
		if len(module.Functions) == 0 {
			t.Fatal("a module has no functions")
		}
		for name, want := range module.Functions {
			if got, _ := FunctionSource(module.Source, name); got != want {
				t.Errorf("%s:\n%s\nwant:\n%s", name, got, want)
			}
		}
	}
}

func TestFunctionSourceNeedsOneDefinition(t *testing.T) {
	inner := "    @task(\n        retries=1)\n    def load():\n        pass\n"
	file := "def dag():\n" + inner + "\nif a:\n    def twice(): pass\nelse:\n    def twice(): pass\ns = '''\ndef quoted(): pass\n'''\n"
	for _, saved := range []string{file, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")} {
		for name, want := range map[string]string{
			"dag.<locals>.load": inner, "unusual_prefix_0a_file.load": inner,
			"load": "", "helpers.load": "", "twice": "", "quoted": "", "<lambda>": "",
		} {
			if got, ok := FunctionSource(saved, name); got != want || ok != (want != "") {
				t.Errorf("FunctionSource(%s) = %q, %t", name, got, ok)
			}
		}
	}
}

func TestParseReprOfObjects(t *testing.T) {
	got, class, err := ParseRepr(`Table(at=datetime.date(2026, 1, 2), kind=<Kind.A: 'a>'>, keys=('a',), tags={1}, by={1: User(n=b'x')})`)
	want := `{"at":"datetime.date(2026, 1, 2)","kind":"<Kind.A: 'a>'>","keys":["a"],"tags":[1],"by":{"1":{"n":"x"}}}`
	if err != nil || class != "Table" || !sameJSON(got, []byte(want)) {
		t.Errorf("got %s, %s, %v", got, class, err)
	}
}

func TestTimes(t *testing.T) {
	at := time.Date(2026, 3, 5, 12, 34, 56, 12000, time.FixedZone("", 7200))
	for got, want := range map[string]string{
		string(AppendISO(nil, at)):                       "2026-03-05T10:34:56.000012+00:00",
		string(AppendISO(nil, at.Truncate(time.Second))): "2026-03-05T10:34:56+00:00",
		Timedelta(300): "0:05:00", Timedelta(172800.5): "2 days, 0:00:00.500000", Timedelta(-1): "-1 day, 23:59:59",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add(`T(a=[1, 'b\n', {2: None}], c=<d>)`)
	f.Add("@d\ndef f():\n  '''x'''\n  # y\n")
	f.Fuzz(func(t *testing.T, text string) {
		if value, _, err := ParseRepr(text); err == nil && !json.Valid(value) {
			t.Fatalf("ParseRepr(%q) = %s", text, value)
		}
		if source, ok := FunctionSource(text, "f"); ok && !strings.Contains(source, "def") {
			t.Fatalf("FunctionSource(%q) = %q", text, source)
		}
	})
}
