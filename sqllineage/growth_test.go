package sqllineage

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// repeat joins n pieces, in which %[1]d counts from 1 and %[2]d is one less.
func repeat(n int, piece, separator string) string {
	pieces := make([]string, n)
	for i := range pieces {
		pieces[i] = fmt.Sprintf(piece, i+1, i)
	}
	return strings.Join(pieces, separator)
}

func chain(first, link string) func(int) string {
	return func(n int) string {
		return fmt.Sprintf("CREATE TABLE o AS WITH c0 AS (%s), %s SELECT a FROM c%d", first, repeat(n, "c%[1]d AS ("+link+")", ", "), n)
	}
}

// shapes are the ways in which a script gets large. Each gives o.a its value from t.a.
var shapes = []struct {
	name, dialect string
	large         int
	script        func(n int) string
}{
	{"statements", "postgres", 100_000, func(n int) string {
		return repeat(n, "INSERT INTO o (a, b) SELECT t.a, max(u.b) FROM t JOIN u ON t.k = u.k WHERE u.n = %[1]d GROUP BY 1", ";\n")
	}},
	{"tables", "postgres", 100_000, func(n int) string {
		return "CREATE TABLE o AS SELECT a FROM t;" + repeat(n, "CREATE TABLE o%[1]d AS SELECT a, b FROM o%[2]d", ";\n")
	}},
	{"no semicolons", "mssql", 100_000, func(n int) string { return repeat(n, "IF @n = %[1]d INSERT o (a) SELECT a FROM t", "\n") }},
	{"rows", "mysql", 100_000, func(n int) string {
		return "INSERT INTO o (a, b) VALUES ((SELECT a FROM t), 1), " + repeat(n, "(%[1]d, 'name %[1]d')", ", ")
	}},
	{"joined CTEs", "postgres", 10_000, chain("SELECT a, k FROM t", "SELECT x.a + y.a AS a, x.k FROM c%[2]d x JOIN c%[2]d y ON x.k = y.k")},
	{"united CTEs", "postgres", 10_000, chain("SELECT * FROM t", "SELECT * FROM c%[2]d UNION ALL SELECT * FROM c%[2]d")},
	{"starred CTEs", "postgres", 10_000, chain("SELECT * FROM t", "SELECT * FROM c%[2]d x JOIN c%[2]d y USING (k)")},
	{"excepting CTEs", "bigquery", 5_000, chain("SELECT * FROM t", "SELECT * EXCEPT (k) FROM c%[2]d UNION ALL SELECT * EXCEPT (k) FROM c%[2]d")},
	{"temporary tables", "snowflake", 50_000, func(n int) string {
		return "CREATE TEMP TABLE w0 AS SELECT a FROM t;" + repeat(n, "CREATE TEMP TABLE w%[1]d AS SELECT a + a AS a FROM w%[2]d;", "\n") +
			fmt.Sprintf("CREATE TABLE o AS SELECT a FROM w%d", n)
	}},
	{"branches", "postgres", 100_000, func(n int) string {
		return "CREATE TABLE o AS " + repeat(n, "SELECT a FROM t WHERE k = %[1]d", " UNION ALL ")
	}},
	{"columns", "postgres", 50_000, func(n int) string {
		list := repeat(n, "c%[1]d", ", ")
		return "CREATE TABLE o AS SELECT a, " + list + " FROM (SELECT a, " + list + " FROM t) q"
	}},
	{"terms", "postgres", 100_000, func(n int) string {
		return "CREATE TABLE o AS SELECT CASE " + repeat(n, "WHEN k = %[1]d THEN a", " ") + " END a FROM t WHERE " + repeat(n, "k = %[1]d", " OR ")
	}},
	{"faults", "postgres", 100_000, func(n int) string { return "CREATE TABLE o AS SELECT a FROM t;" + repeat(n, "ODD {{ %[1]d", ";") }},
}

func TestLargeScriptsTakeBoundedMemory(t *testing.T) {
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			options := optionsOf(t, shape.dialect)
			script := shape.script(shape.large / 5)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			result := Analyze(script, options)
			runtime.ReadMemStats(&after)
			if got := summary(result); !strings.Contains(got, "o.a = t.a") || strings.Contains(got, "limit") {
				t.Errorf("got %.200s", got)
			}
			if perByte := (after.TotalAlloc - before.TotalAlloc) / uint64(len(script)); perByte > 250 {
				t.Errorf("%d bytes were allocated for each byte of SQL", perByte)
			}
		})
	}
}

// The speed in MB/s should be about the same at both sizes.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range shapes {
		for _, n := range []int{shape.large / 10, shape.large} {
			b.Run(fmt.Sprint(shape.name, "/", n), func(b *testing.B) {
				script, options := shape.script(n), optionsOf(b, shape.dialect)
				b.SetBytes(int64(len(script)))
				b.ReportAllocs()
				for b.Loop() {
					Analyze(script, options)
				}
			})
		}
	}
}

func TestLimitsAreRefused(t *testing.T) {
	nest := func(opener, inner, closer string) string {
		return strings.Repeat(opener, 50_000) + inner + strings.Repeat(closer, 50_000)
	}
	for name, script := range map[string]string{
		"size":       strings.Repeat(" ", MaxScriptBytes+1),
		"brackets":   "SELECT " + nest("(", "a", ")"),
		"subqueries": nest("SELECT * FROM (", "SELECT 1", ")"),
		"calls":      "SELECT " + nest("f(", "a", ")"),
		"cases":      "SELECT " + nest("CASE WHEN a THEN ", "1", " END"),
		"joins":      "SELECT * FROM " + nest("(", "t", " JOIN u)"),
		"structs":    "SELECT " + nest("{'a': ", "1", "}"),
		"casts":      "SELECT " + nest("", "a", "::int"),
		"pipes":      nest("", "FROM t", " |> SELECT a"),
		"width":      chain("SELECT a FROM t", "SELECT * FROM c%[2]d x, c%[2]d y")(40),
	} {
		if got := summary(Analyze(script, optionsOf(t, "duckdb"))); !strings.HasSuffix(got, "!! limit") {
			t.Errorf("%s: got %.100s", name, got)
		}
	}
}

func TestDeepNestingBelowTheLimit(t *testing.T) {
	script := "CREATE TABLE o AS " + strings.Repeat("SELECT a FROM (", 900) + "SELECT a FROM t" + strings.Repeat(") q", 900)
	if got := summary(Analyze(script, Options{})); got != "t > o; o.a = t.a" {
		t.Error(got)
	}
}
