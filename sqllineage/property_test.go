package sqllineage

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// rewrite passes each token, and the white space before it, through change.
func rewrite(c example, change func(gap, text string, token scan.Token) string) string {
	var scanner scan.Scanner
	var out strings.Builder
	end := int32(0)
	scanner.Reset(c.sql, c.options.Dialect.rules)
	for tokens := scanner.Statement(); tokens != nil; tokens = scanner.Statement() {
		for _, token := range tokens {
			out.WriteString(change(c.sql[end:token.Start], c.sql[token.Start:token.End], token))
			end = token.End
		}
	}
	return out.String() + c.sql[end:]
}

func checkUnchanged(t *testing.T, c example, rewritten string) {
	t.Helper()
	got, want := summaryOf(Analyze(rewritten, c.options), strings.ToLower), summaryOf(Analyze(c.sql, c.options), strings.ToLower)
	if got != want {
		t.Errorf("%s\n%s\n got %s\nwant %s", c.place, rewritten, got, want)
	}
}

func TestLetterCaseChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range examples(t) {
		spellings := map[string]string{}
		for range 5 {
			clear(spellings)
			checkUnchanged(t, c, rewrite(c, func(gap, text string, token scan.Token) string {
				if token.Kind != scan.Word {
					return gap + text
				}
				// Where case tells tables apart, each word keeps one spelling.
				if spellings[text] == "" || c.options.Dialect.rules.Tables != dialect.Sensitive {
					spellings[text] = []string{strings.ToUpper(text), strings.ToLower(text)}[random.IntN(2)]
				}
				return gap + spellings[text]
			}))
		}
	}
}

func TestCommentsAndSpaceChangeNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	fillers := []string{"  ", "\t", "\n", "\r\n  ", "\u00a0", " /* FROM x; ' */ ", " -- JOIN y; \"\n"}
	for _, c := range examples(t) {
		for range 5 {
			checkUnchanged(t, c, rewrite(c, func(gap, text string, token scan.Token) string {
				if gap == " " && token.Kind != scan.End {
					gap = fillers[random.IntN(len(fillers))]
				}
				return gap + text
			}))
		}
		checkUnchanged(t, c, "\ufeff"+strings.ReplaceAll(c.sql, "\n", "\r\n")+"\r\n")
	}
}

func TestAliasNamesChangeNothing(t *testing.T) {
	const script = `CREATE TABLE o AS WITH ① AS (SELECT ②.a AS ④, ②.k FROM t ②)
		SELECT ③.④ + ②.b AS total, ③.k FROM ① ③ LEFT JOIN u ② ON ②.k = ③.k ORDER BY 1`
	names := strings.Fields("x tbl value key data date year source target final sample index filter model format settings naïve 表")
	random := rand.New(rand.NewPCG(7, 8))
	for _, name := range DialectNames() {
		for range 60 {
			random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
			if name == "clickhouse" && slices.ContainsFunc(names[:4], func(n string) bool { return n == "final" || n == "format" }) {
				continue // reserved there
			}
			sql := strings.NewReplacer("①", names[0], "②", names[1], "③", names[2], "④", names[3]).Replace(script)
			if got := summary(Analyze(sql, optionsOf(t, name))); got != "t u > o; o.k = t.k; o.total = t.a u.b" {
				t.Fatalf("%s: %s\ngot %s", name, sql, got)
			}
		}
	}
}

func TestResultsOutliveLaterAnalyses(t *testing.T) {
	all := examples(t)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			results := make([]Result, len(all))
			for i, c := range all {
				results[i] = Analyze(c.sql, c.options)
			}
			for i, c := range all {
				if got := summary(results[i]); got != c.want {
					t.Errorf("%s: got %s", c.place, got)
				}
			}
		})
	}
	workers.Wait()
}
