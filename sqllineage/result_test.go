package sqllineage

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func describe(sources []Source) string {
	var words []string
	for _, source := range sources {
		words = append(words, fmt.Sprintf("%s.%s:%s", source.Table, source.Column, source.Subtype))
	}
	return sortedWords(words)
}

func check[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestSubtypes(t *testing.T) {
	output := Analyze(`CREATE TABLE o AS WITH c AS (SELECT k, a + 1 AS a, b, w FROM t WHERE live)
		SELECT c.k, a, sum(a) AS s, CASE WHEN b > 0 THEN u.v END AS v, lag(u.v) OVER win AS l, (SELECT x.m FROM x WHERE x.k = 1) AS m
		FROM c JOIN u ON u.k = c.k GROUP BY 1, a HAVING max(u.h) > 0 WINDOW win AS (ORDER BY w) ORDER BY v`, optionsOf(t, "postgres")).Outputs[0]
	got := map[string]string{"": describe(output.Indirect)}
	for _, column := range output.Columns {
		got[column.Name] = describe(column.Sources)
	}
	check(t, got, map[string]string{
		"k": "t.k:IDENTITY",
		"a": "t.a:TRANSFORMATION",
		"s": "t.a:AGGREGATION",
		"v": "t.b:CONDITIONAL u.v:TRANSFORMATION",
		"l": "t.w:WINDOW u.v:TRANSFORMATION",
		"m": "x.k:FILTER x.m:IDENTITY",
		"":  "t.a:GROUP_BY t.b:SORT t.k:GROUP_BY t.k:JOIN t.live:FILTER u.h:FILTER u.k:JOIN u.v:SORT",
	})
}

func TestLifecycle(t *testing.T) {
	for sql, want := range map[string]Lifecycle{
		"INSERT INTO o VALUES (1)": "",
		"DELETE FROM o":            "",
		"CREATE TABLE o (a int); INSERT INTO o VALUES (1)":               Create,
		"DROP TABLE o; CREATE TABLE o AS SELECT 1":                       Create,
		"CREATE OR REPLACE VIEW o AS SELECT 1":                           Overwrite,
		"INSERT OVERWRITE TABLE o SELECT 1":                              Overwrite,
		"TRUNCATE o; INSERT INTO o VALUES (1)":                           Overwrite,
		"TRUNCATE o":                                                     Truncate,
		"CREATE TABLE o (a int); DROP TABLE o":                           Drop,
		"ALTER TABLE o ADD b int":                                        Alter,
		"ALTER TABLE t RENAME TO o":                                      Rename,
		"CREATE TABLE IF NOT EXISTS o (a int); INSERT INTO o VALUES (1)": "",
	} {
		if got := Analyze(sql, Options{}).Outputs[0].Lifecycle; got != want {
			t.Errorf("%s: got %q, want %q", sql, got, want)
		}
	}
}

func TestNamesKeepTheirSpelling(t *testing.T) {
	options := optionsOf(t, "snowflake")
	options.DefaultDatabase, options.DefaultSchema = "Db", "Public"
	result := Analyze(`CREATE TABLE "My.S"."O""k" (Id NUMBER(9, 2), "a b" TEXT) AS SELECT * FROM Orders, ORDERS, "ORDERS", "orders"`, options)
	check(t, result.Inputs, []Table{{Database: "Db", Schema: "Public", Name: "Orders"}, {Database: "Db", Schema: "Public", Name: "orders", NameQuoted: true}})
	check(t, result.Outputs[0].Table, Table{Database: "Db", Schema: "My.S", Name: `O"k`, SchemaQuoted: true, NameQuoted: true})
	check(t, result.Outputs[0].Declared, []DeclaredColumn{{Name: "Id", Type: "NUMBER(9, 2)"}, {Name: "a b", Quoted: true, Type: "TEXT"}})
}

func TestNeedColumns(t *testing.T) {
	result := Analyze("INSERT INTO o SELECT a FROM t; CREATE TABLE p AS SELECT * FROM u; CREATE TABLE q AS SELECT b FROM v, w; SELECT * FROM x", Options{})
	var names []string
	for _, table := range result.NeedColumns {
		names = append(names, table.Name)
	}
	check(t, sortedWords(names), "o u v w")
}

func TestProblemPositions(t *testing.T) {
	result := Analyze("\ufeffSELECT 1;\r\nSELECT 'é'; CALL p();\nDO $x$ BEGIN\n  CALL q(); END $x$", optionsOf(t, "postgres"))
	var got []string
	for _, problem := range result.Problems {
		got = append(got, fmt.Sprint(problem.Line, ":", problem.Column))
	}
	check(t, got, []string{"2:13", "4:3"})
}

func TestProblemsHoldNoLiteral(t *testing.T) {
	for _, sql := range []string{
		"FROBNICATE 'hunter2'", "'hunter2'", "SELECT a b 'hunter2' FROM t", "SELECT * FROM t u 'hunter2", "CALL p('hunter2')",
		"COPY t FROM 's3://key:hunter2@{{ b }}/x'", "EXECUTE IMMEDIATE 'x' || 'hunter2' || y", "EXECUTE IMMEDIATE 'hunter2'",
	} {
		result := Analyze(sql, optionsOf(t, "redshift"))
		if text := fmt.Sprint(result); len(result.Problems) == 0 || strings.Contains(text, "hunter2") {
			t.Errorf("%s: %s", sql, text)
		}
	}
}

func TestDefinitionsCountOnRequest(t *testing.T) {
	options := optionsOf(t, "bigquery")
	const sql = "CREATE PROCEDURE d.p() BEGIN DELETE d.o WHERE k IN (SELECT k FROM d.t); END; DELETE d.q WHERE TRUE"
	check(t, summary(Analyze(sql, options)), "> d.q")
	options.Definitions = true
	check(t, summary(Analyze(sql, options)), "d.t > d.o d.q")
}

func TestSplit(t *testing.T) {
	for sql, want := range map[string][]string{
		"SELECT ';' -- one; two\n  FROM t;; /* ; */ SELECT $$;$$": {"SELECT ';'\n  FROM t", "SELECT $$;$$"},
		"BEGIN; DELETE FROM t; END;":                              {"BEGIN", "DELETE FROM t", "END"},
		"BEGIN DELETE FROM t; END; SELECT 1":                      {"BEGIN DELETE FROM t; END", "SELECT 1"},
		"-- nothing":                                              nil,
	} {
		check(t, Split(sql, Generic), want)
	}
}
