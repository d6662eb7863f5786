package sqllineage

import (
	"strings"

	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// Split returns the statements of a script without their comments and
// terminators. A BEGIN ... END block is one statement. A script longer than
// MaxScriptBytes gives none.
func Split(sql string, d *Dialect) []string {
	if len(sql) > MaxScriptBytes {
		return nil
	}
	var (
		scanner    scan.Scanner
		statements []string
		current    strings.Builder
		depth      int
		end        int32
	)
	flush := func() {
		if current.Len() > 0 {
			statements = append(statements, current.String())
		}
		current.Reset()
		depth = 0
	}
	scanner.Reset(sql, d.orGeneric())
	for tokens := scanner.Statement(); tokens != nil; tokens = scanner.Statement() {
		for _, token := range tokens[:len(tokens)-1] {
			if current.Len() > 0 {
				writeGap(&current, sql[end:token.Start])
			}
			current.WriteString(sql[token.Start:token.End])
			end = token.End
		}
		if depth, _ = scanner.BlockDepth(tokens, depth); depth == 0 || scanner.EndsBatch {
			flush()
		} else if len(tokens) > 1 {
			current.WriteByte(';')
			end = min(tokens[len(tokens)-1].End+1, int32(len(sql)))
		}
	}
	flush()
	return statements
}

// writeGap writes what lay between two tokens. Where that holds a comment, only
// a space is left, or a line break with the second token's indentation.
func writeGap(out *strings.Builder, gap string) {
	if strings.TrimSpace(gap) == "" {
		out.WriteString(gap)
		return
	}
	lastBreak := strings.LastIndexByte(gap, '\n')
	if lastBreak < 0 {
		out.WriteByte(' ')
		return
	}
	line := gap[lastBreak+1:]
	out.WriteString(gap[lastBreak : len(gap)-len(strings.TrimLeft(line, " \t"))])
}
