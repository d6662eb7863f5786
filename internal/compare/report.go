package compare

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
)

// particulars are the parts of a field's path that name one task or one item.
var particulars = regexp.MustCompile(`\[[^\]]*\]|(\.(?:tasksState|tasks|taskGroups|conf))\..*`)

// WriteSummary counts the runs that differ in each field, and then those that
// each intended difference touches.
func WriteSummary(out io.Writer, differences []Difference) {
	type group struct {
		intended, field, sides string
		kind                   Kind
	}
	runs := map[group]map[string]bool{}
	var groups []group
	for _, d := range differences {
		key := group{intended: d.Intended}
		if d.Intended == "" {
			key = group{kind: d.Kind, field: particulars.ReplaceAllString(d.Field, "$1"), sides: d.sides()}
		}
		if runs[key] == nil {
			runs[key], groups = map[string]bool{}, append(groups, key)
		}
		runs[key][d.RunID] = true
	}
	slices.SortFunc(groups, func(x, y group) int {
		return cmp.Or(strings.Compare(x.intended, y.intended), slices.Index(Kinds, x.kind)-slices.Index(Kinds, y.kind),
			strings.Compare(x.field, y.field), strings.Compare(x.sides, y.sides))
	})
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, g := range groups {
		if g.intended == "" {
			if i == 0 {
				_, _ = fmt.Fprint(table, "\nRUNS\tKIND\tFIELD\tDIFFERENCE\n")
			}
			_, _ = fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", len(runs[g]), g.kind, printable(g.field), g.sides)
			continue
		}
		if i == 0 || groups[i-1].intended == "" {
			_, _ = fmt.Fprint(table, "\nRUNS\tINTENDED (see docs/switching.md)\n")
		}
		_, _ = fmt.Fprintf(table, "%d\t%s\n", len(runs[g]), g.intended)
	}
	_ = table.Flush()
}

func (d Difference) sides() string {
	switch {
	case d.B == "":
		return "only in A"
	case d.A == "":
		return "only in B"
	}
	return "values differ"
}

// shownRunes bounds a value in the details.
const shownRunes = 200

// WriteDetails lists each difference under its run.
func WriteDetails(out io.Writer, differences []Difference) {
	for i, d := range differences {
		if i == 0 || differences[i-1].RunID != d.RunID {
			_, _ = fmt.Fprintf(out, "\n%s\n", printable(d.Job+"  "+d.RunID))
		}
		heading := d.Field + when(d.Dataset != "" && d.Kind != KindDataset, " of "+d.Dataset) + when(d.Intended != "", " (intended: "+d.Intended+")")
		a, b := excerpts(d.A, d.B)
		_, _ = fmt.Fprintf(out, "  %s\n    A: %s\n    B: %s\n", printable(heading), a, b)
	}
}

// excerpts shortens two long values to the part where they start to differ.
func excerpts(a, b string) (string, string) {
	x, y := []rune(a), []rune(b)
	start := 0
	if max(len(x), len(y)) > shownRunes {
		for start < min(len(x), len(y)) && x[start] == y[start] {
			start++
		}
		start = max(0, start-shownRunes/4)
	}
	excerpt := func(text []rune) string {
		end := min(len(text), start+shownRunes)
		return cmp.Or(printable(when(start > 0, "…")+string(text[start:end])+when(end < len(text), "…")), "(none)")
	}
	return excerpt(x), excerpt(y)
}

// printable keeps a name in an event from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
