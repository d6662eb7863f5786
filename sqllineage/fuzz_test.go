package sqllineage

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func checkSurvives(t *testing.T, sql string, dialect *Dialect) {
	t.Helper()
	result := Analyze(sql, Options{Dialect: dialect, Selected: true, Definitions: true})
	for _, problem := range result.Problems {
		if problem.Kind == Internal || problem.Offset < 0 || problem.Offset > len(sql) {
			t.Fatalf("%s: %q: %+v", dialect.Name(), sql, problem)
		}
	}
	Split(sql, dialect)
}

func numberedDialect(n int) *Dialect {
	names := DialectNames()
	dialect, _ := DialectNamed(names[n%len(names)])
	return dialect
}

func FuzzAnalyze(f *testing.F) {
	for _, c := range examples(f) {
		f.Add(c.sql, uint8(slices.Index(DialectNames(), c.options.Dialect.Name())))
	}
	f.Fuzz(func(t *testing.T, sql string, dialect uint8) { checkSurvives(t, sql, numberedDialect(int(dialect))) })
}

func TestEveryPrefixSurvives(t *testing.T) {
	for _, c := range examples(t) {
		for end := range len(c.sql) {
			checkSurvives(t, c.sql[:end], c.options.Dialect)
		}
	}
}

// Words are spliced, since bytes rarely make a keyword.
func TestSplicedScriptsSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	all := examples(t)
	spaced := strings.NewReplacer("(", " ( ", ")", " ) ", ",", " , ", ";", " ; ")
	var scripts [][]string
	for _, c := range all {
		scripts = append(scripts, strings.Split(spaced.Replace(c.sql), " "))
	}
	for range 40_000 {
		n := random.IntN(len(all))
		words, dialect := slices.Clone(scripts[n]), all[n].options.Dialect
		for range 1 + random.IntN(4) {
			other := scripts[random.IntN(len(scripts))]
			at, from := random.IntN(len(words)+1), random.IntN(len(other))
			words = slices.Replace(words, at, min(at+random.IntN(4), len(words)), other[from:min(from+random.IntN(4), len(other))]...)
		}
		if random.IntN(3) == 0 {
			dialect = numberedDialect(random.IntN(1000))
		}
		checkSurvives(t, strings.Join(words, " "), dialect)
	}
}
