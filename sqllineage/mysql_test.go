package sqllineage

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/xwb1989/sqlparser"
)

// mysqlWriter makes up statements in the part of MySQL that sqlparser knows.
type mysqlWriter struct{ *rand.Rand }

func (w mysqlWriter) pick(depth int, leaves []string, nodes ...string) string {
	if depth > 0 && w.IntN(4) > 0 {
		leaves = nodes
	}
	var out strings.Builder
	for _, r := range leaves[w.IntN(len(leaves))] {
		switch r {
		case 'Ⓔ':
			out.WriteString(w.pick(depth-1, []string{"a", "1", "'from x'", `"it\"s"`, "`b c`", "NULL"},
				"(Ⓔ) + (Ⓔ)", "(Ⓠ)", "(Ⓔ) IN (Ⓠ)", "EXISTS (Ⓠ)", "IF(Ⓔ, Ⓔ, 0)", "CASE WHEN Ⓔ THEN Ⓔ END", "CONVERT(Ⓔ, CHAR)", "a + INTERVAL (Ⓔ) DAY"))
		case 'Ⓕ':
			out.WriteString(w.pick(depth-1, []string{"Ⓣ", "Ⓣ x", "Ⓣ AS x USE INDEX (i)"},
				"(Ⓠ) AS q", "Ⓕ, Ⓕ", "(Ⓕ) LEFT JOIN (Ⓕ) ON Ⓔ", "(Ⓕ) NATURAL JOIN Ⓣ", "(Ⓕ) JOIN Ⓣ USING (a)"))
		case 'Ⓠ':
			out.WriteString(w.pick(depth-1, []string{"SELECT a FROM Ⓣ"},
				"SELECT Ⓔ FROM Ⓕ WHERE Ⓔ", "SELECT DISTINCT a FROM Ⓕ GROUP BY Ⓔ HAVING Ⓔ ORDER BY Ⓔ LIMIT 1, 2", "SELECT Ⓔ FROM Ⓣ UNION ALL Ⓠ"))
		case 'Ⓣ':
			fmt.Fprintf(&out, []string{"t%d", "d.t%d", "`d`.`t %d`"}[w.IntN(3)], w.IntN(1000))
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

func TestMySQLTablesAgreeWithAnotherParser(t *testing.T) {
	writer, options := mysqlWriter{rand.New(rand.NewPCG(9, 10))}, optionsOf(t, "mysql")
	for range 2000 {
		sql := writer.pick(5, []string{"Ⓠ"}, "Ⓠ", "INSERT INTO o (a) Ⓠ", "UPDATE o SET a = Ⓔ WHERE Ⓔ", "DELETE FROM o WHERE Ⓔ")
		statement, err := sqlparser.Parse(sql)
		if err != nil {
			t.Fatalf("%s: %v", sql, err)
		}
		var want, got []string
		var visit func(sqlparser.SQLNode) (bool, error)
		visit = func(node sqlparser.SQLNode) (bool, error) {
			switch node := node.(type) {
			case *sqlparser.AliasedTableExpr:
				if name, ok := node.Expr.(sqlparser.TableName); ok && name.Name.String() != "o" {
					want = append(want, Table{Schema: name.Qualifier.String(), Name: name.Name.String()}.String())
				}
			case *sqlparser.Union: // its walk leaves these out
				return true, sqlparser.Walk(visit, node.OrderBy)
			}
			return true, nil
		}
		if err := sqlparser.Walk(visit, statement); err != nil {
			t.Fatal(err)
		}
		for _, input := range Analyze(sql, options).Inputs {
			got = append(got, input.String())
		}
		if sortedWords(got) != sortedWords(want) {
			t.Fatalf("%s\n got %q\nwant %q", sql, sortedWords(got), sortedWords(want))
		}
	}
}
