// Package parse reads the union of the dialects' grammars into package ast.
//
// It never gives up on a statement and never backtracks. Text that it does not
// understand is skipped up to the next place that it knows, and reported; the
// queries in that text are still read. Every bracket is left at the partner
// that the scanner found for it, so a fault stays inside its brackets.
package parse

import (
	"fmt"

	"github.com/ol-agent/ol-agent/sqllineage/internal/arena"
	"github.com/ol-agent/ol-agent/sqllineage/internal/ast"
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// MaxNesting is how deeply queries and expressions may nest.
const MaxNesting = 2000

// Parser reads one script at a time. Reset prepares it.
type Parser struct {
	// Problems grows as statements are read; the caller may empty it.
	Problems []ast.Problem

	// Called grows by the name of each function that is called, if NoteCalls is set.
	Called    []ast.Name
	NoteCalls bool

	scanner scan.Scanner
	rules   *dialect.Rules
	tokens  []scan.Token
	i       int
	// word and kind describe tokens[i]; word is in upper case.
	word     string
	kind     scan.Kind
	depth    int
	tooDeep  bool
	salvaged []*ast.Query
	// declaring is set between DECLARE and BEGIN, and blocks counts open blocks.
	declaring bool
	blocks    int
	// branched is set from the first IF or loop on: what follows may not run.
	branched bool
	// inLiteral says that the script is the content of a string.
	inLiteral bool
	// constants holds the session variables that were set to a string.
	constants map[string]string

	names      arena.Arena[ast.Name]
	exprs      arena.Arena[ast.Expr]
	exprLists  arena.Arena[*ast.Expr]
	items      arena.Arena[ast.Item]
	queries    arena.Arena[ast.Query]
	selects    arena.Arena[ast.Select]
	froms      arena.Arena[ast.From]
	fromLists  arena.Arena[*ast.From]
	statements arena.Arena[ast.Statement]
	targets    arena.Arena[ast.Target]
}

// Reset starts on a script.
func (p *Parser) Reset(text string, rules *dialect.Rules) {
	p.scanner.Reset(text, rules)
	p.rules, p.tokens, p.kind = rules, nil, scan.End
	p.Problems, p.declaring, p.blocks, p.constants = p.Problems[:0], false, 0, nil
	p.Called, p.NoteCalls, p.branched, p.inLiteral = nil, false, false, false
	p.release()
}

func (p *Parser) release() {
	p.names.Reset()
	p.exprs.Reset()
	p.exprLists.Reset()
	p.items.Reset()
	p.queries.Reset()
	p.selects.Reset()
	p.froms.Reset()
	p.fromLists.Reset()
	p.statements.Reset()
	p.targets.Reset()
	p.salvaged, p.depth = nil, 0
}

// Next returns the next statement that bears on lineage, or nil after the last.
// The statement is valid until the next call.
func (p *Parser) Next() *ast.Statement {
	for {
		if len(p.salvaged) > 0 {
			s := p.newStatement(ast.Read)
			s.Query, p.salvaged = p.salvaged[0], p.salvaged[1:]
			return s
		}
		p.release()
		if p.kind == scan.End && !p.load() {
			return nil
		}
		start, first := p.i, p.tokens[p.i].Start
		s := p.statement()
		if p.i == start && p.kind != scan.End && p.tokens[p.i].Start == first {
			p.unexpected(true)
			p.skip()
		}
		if s != nil && !p.tooDeep {
			return s
		}
	}
}

// load takes the tokens up to the next terminator.
func (p *Parser) load() bool {
	tokens := p.scanner.Statement()
	for _, flaw := range p.scanner.Flaws {
		fault := ast.Syntax
		if flaw.Template {
			fault = ast.Template
		}
		p.Problems = append(p.Problems, ast.Problem{Fault: fault, Message: flaw.Message, Pos: int32(flaw.Offset), Tables: true})
	}
	p.scanner.Flaws, p.tooDeep = p.scanner.Flaws[:0], false
	if tokens == nil {
		return false
	}
	p.tokens = tokens
	p.seek(0)
	return true
}

func (p *Parser) has(feature dialect.Feature) bool { return p.rules.Has(feature) }

func (p *Parser) seek(i int) {
	p.i = min(i, len(p.tokens)-1)
	token := &p.tokens[p.i]
	p.word, p.kind = p.scanner.Upper[token.Start:token.End], token.Kind
}

func (p *Parser) next() { p.seek(p.i + 1) }

// token returns the End token for any index outside the statement.
func (p *Parser) token(i int) *scan.Token { return &p.tokens[min(uint(i), uint(len(p.tokens)-1))] }

func (p *Parser) wordAt(i int) string {
	token := p.token(i)
	return p.scanner.Upper[token.Start:token.End]
}

func (p *Parser) peek(n int) string { return p.wordAt(p.i + n) }

func (p *Parser) peekKind(n int) scan.Kind { return p.token(p.i + n).Kind }

func (p *Parser) pos() int32 { return p.tokens[p.i].Start }

// text returns the current token as it was written.
func (p *Parser) text() string { return p.scanner.Text[p.tokens[p.i].Start:p.tokens[p.i].End] }

// glued reports whether token i touches the one before.
func (p *Parser) glued(i int) bool { return p.token(i).Start == p.token(i-1).End }

// after returns the index that follows token i, or its brackets.
func (p *Parser) after(i int) int {
	if token := p.token(i); token.Kind == scan.Open {
		return int(token.Match) + 1
	}
	return i + 1
}

// atEnd reports whether the statement or the enclosing bracket ends here.
func (p *Parser) atEnd() bool { return p.kind == scan.End || p.kind == scan.Close }

func (p *Parser) accept(word string) bool {
	if p.word != word {
		return false
	}
	p.next()
	return true
}

func (p *Parser) at(words ...string) bool {
	for n, word := range words {
		if p.peek(n) != word {
			return false
		}
	}
	return true
}

// acceptAll passes a sequence of words, if all are there.
func (p *Parser) acceptAll(words ...string) bool {
	if p.word != words[0] || !p.at(words...) {
		return false
	}
	p.seek(p.i + len(words))
	return true
}

// acceptAny passes one of the words.
func (p *Parser) acceptAny(words ...string) bool {
	for _, word := range words {
		if p.accept(word) {
			return true
		}
	}
	return false
}

// skip passes a token, or a bracket or CASE with all that it holds. Within a
// query, the queries in the bracket are kept.
func (p *Parser) skip() {
	for cases := 0; ; {
		if p.word == "CASE" && p.peek(-1) != "END" {
			cases++
		} else if p.word == "END" {
			cases--
		}
		if p.kind == scan.Open && p.depth > 0 {
			p.skimBrackets()
		} else {
			p.seek(p.after(p.i))
		}
		if cases <= 0 || p.atEnd() {
			return
		}
	}
}

func (p *Parser) skipBrackets() {
	if p.word == "(" {
		p.skip()
	}
}

// enter passes an opening bracket and returns the index of its partner.
func (p *Parser) enter() int {
	end := int(p.tokens[p.i].Match)
	p.next()
	return end
}

// leave passes the closing bracket, and reports whatever is left before it.
func (p *Parser) leave(end int) {
	if p.i < end {
		p.recover(false, func() bool { return false })
	}
	p.seek(max(end+1, p.i))
}

// descend counts a level of nesting, to be undone with p.depth--. Past the
// limit it abandons the statement and returns false.
func (p *Parser) descend() bool {
	if p.depth >= MaxNesting {
		p.report(ast.Limit, true, fmt.Sprintf("the statement nests more than %d levels deep", MaxNesting))
		p.tooDeep = true
		p.seek(len(p.tokens))
		return false
	}
	p.depth++
	return true
}

func (p *Parser) report(fault ast.Fault, tables bool, message string) {
	p.reportAt(p.pos(), fault, tables, message)
}

func (p *Parser) reportAt(pos int32, fault ast.Fault, tables bool, message string) {
	if p.tooDeep {
		return
	}
	if last := len(p.Problems) - 1; last >= 0 && p.Problems[last].Pos == pos {
		p.Problems[last].Tables = p.Problems[last].Tables || tables
		return
	}
	p.Problems = append(p.Problems, ast.Problem{Fault: fault, Message: message, Pos: pos, Tables: tables})
}

func (p *Parser) newStatement(kind ast.StatementKind) *ast.Statement {
	s := p.statements.New()
	s.Kind, s.Pos = kind, p.pos()
	return s
}
