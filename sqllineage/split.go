package sqllineage

import (
	"strings"
	"sync"

	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// Split returns the statements of a script without their comments and
// terminators. A BEGIN ... END block is one statement. A script longer than
// MaxScriptBytes gives none.
func Split(sql string, d *Dialect) []string {
	if len(sql) > MaxScriptBytes {
		return nil
	}
	scanner := scanners.Get().(*scan.Scanner)
	var (
		statements []string
		// A statement is what edited holds, followed by sql[start:end].
		edited     strings.Builder
		start, end int32
		depth      int
	)
	flush := func() {
		if edited.Len() > 0 {
			edited.WriteString(sql[start:end])
			statements = append(statements, edited.String())
			edited.Reset()
		} else if end > start {
			statements = append(statements, sql[start:end])
		}
		start, depth = end, 0
	}
	scanner.Reset(sql, d.orGeneric())
	for tokens := scanner.Statement(); tokens != nil; tokens = scanner.Statement() {
		for _, token := range tokens[:len(tokens)-1] {
			if start == end {
				start = token.Start
			} else if gap := sql[end:token.Start]; len(gap) > 1 && strings.TrimSpace(gap) != "" {
				edited.WriteString(sql[start:end])
				writeGap(&edited, gap)
				start = token.Start
			}
			end = token.End
		}
		if depth, _ = scanner.BlockDepth(tokens, depth); depth == 0 || scanner.EndsBatch {
			flush()
		} else if len(tokens) > 1 {
			edited.WriteString(sql[start:end])
			start = tokens[len(tokens)-1].Start
			end = min(start+1, int32(len(sql)))
		}
	}
	flush()
	if len(sql) <= maxPooledBytes {
		scanners.Put(scanner)
	}
	return statements
}

var scanners = sync.Pool{New: func() any { return new(scan.Scanner) }}

// writeGap replaces a gap that holds a comment by a space, or by a line break
// with the next token's indentation.
func writeGap(out *strings.Builder, gap string) {
	lastBreak := strings.LastIndexByte(gap, '\n')
	if lastBreak < 0 {
		out.WriteByte(' ')
		return
	}
	line := gap[lastBreak+1:]
	out.WriteString(gap[lastBreak : len(gap)-len(strings.TrimLeft(line, " \t"))])
}
