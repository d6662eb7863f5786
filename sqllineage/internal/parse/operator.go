package parse

import (
	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
	"github.com/ol-agent/ol-agent/sqllineage/internal/scan"
)

// operator passes an operator, and says whether an operand follows it.
func (p *Parser) operator() (more, found bool) {
	if p.kind != scan.Word {
		if p.kind != scan.Operator && p.word != ":=" && (p.word != "?" || p.has(dialect.ClickHouseSQL) || !p.operandFollows()) {
			return false, false
		}
		postfix := (p.word == "!" || p.word == "%") && !p.operandFollows() && p.peek(1) != ":"
		p.next()
		return !postfix, true
	}
	if p.word == "NOT" {
		switch p.peek(1) {
		case "NULL":
			p.seek(p.i + 2)
			return false, true
		case "IN", "LIKE", "ILIKE", "BETWEEN", "RLIKE", "REGEXP", "SIMILAR", "GLOB", "MATCH", "MEMBER", "=":
			p.next()
		default:
			return false, false
		}
	}
	return p.wordOperator()
}

func (p *Parser) wordOperator() (more, found bool) {
	switch p.word {
	case "AND", "OR", "LIKE", "ILIKE", "RLIKE", "REGEXP", "=":
		p.next()
	case "IN":
		if p.peek(1) == "BOOLEAN" || p.peek(1) == "NATURAL" {
			return false, false
		}
		p.next()
	case "BETWEEN":
		p.next()
		p.acceptAny("SYMMETRIC", "ASYMMETRIC")
	case "IS":
		return p.isTest(), true
	case "ISNULL", "NOTNULL":
		p.next()
		return false, true
	case "XOR", "DIV", "MOD", "ESCAPE", "OVERLAPS", "GLOB", "MATCH", "AGAINST", "IREGEXP", "EQ", "NE", "LT", "LE", "GT", "GE", "CONTAINS",
		"UESCAPE":
		if !p.operandFollows() {
			return false, false
		}
		p.next()
	case "COLLATE":
		p.next()
		for p.name(); p.accept("."); {
			p.name()
		}
		return false, true
	case "AT":
		return !p.acceptAll("AT", "LOCAL") && p.acceptAll("AT", "TIME", "ZONE"), p.peek(-1) == "LOCAL" || p.peek(-1) == "ZONE"
	case "YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND":
		return false, p.intervalQualifier()
	case "OPERATOR":
		if p.peek(1) != "(" {
			return false, false
		}
		p.seek(p.after(p.i + 1))
	case "MULTISET":
		p.seek(p.i + 2)
		p.acceptAny("ALL", "DISTINCT")
	case "SIMILAR", "SOUNDS", "MEMBER", "GLOBAL":
		found = p.acceptAll("SIMILAR", "TO") || p.acceptAll("SOUNDS", "LIKE") || p.acceptAll("MEMBER", "OF") ||
			p.acceptAll("GLOBAL", "IN") || p.acceptAll("GLOBAL", "NOT", "IN")
		return found, found
	default:
		return false, false
	}
	return true, true
}

// intervalQualifier passes the DAY(4) TO SECOND after a difference of times. A lone DAY may be an alias.
func (p *Parser) intervalQualifier() bool {
	next := p.peek(1)
	if next != "(" && next != "TO" && p.peekKind(1) != scan.Operator && next != "AS" &&
		(p.peek(-1) != ")" || !p.has(dialect.TeradataSQL)) && (p.peekKind(-1) != scan.Number || p.peek(-2) != "+" && p.peek(-2) != "-") {
		return false
	}
	for ok := true; ok; ok = p.accept("TO") {
		p.next()
		p.skipBrackets()
	}
	return true
}

// operandFollows tells a word that is an operator from the same word as an alias.
func (p *Parser) operandFollows() bool {
	here := p.i
	p.next()
	follows := !p.atEnd() && p.kind != scan.Punctuation && !p.reserved() && !p.startsClause()
	p.seek(here)
	return follows
}

// isTest passes IS and what it tests for, and says whether an operand follows.
func (p *Parser) isTest() bool {
	p.next()
	p.accept("NOT")
	switch {
	case p.acceptAll("DISTINCT", "FROM"):
		return true
	case p.accept("JSON"):
		p.acceptAny("VALUE", "SCALAR", "ARRAY", "OBJECT", "STRICT", "LAX")
		_ = p.acceptAll("WITH", "UNIQUE") || p.acceptAll("WITHOUT", "UNIQUE")
		p.accept("KEYS")
	case p.accept("OF"):
		p.accept("TYPE")
		p.skipBrackets()
	case p.acceptAny("NFC", "NFD", "NFKC", "NFKD", "A"):
		p.next()
	default:
		return !p.acceptAny("NULL", "TRUE", "FALSE", "UNKNOWN", "NAN", "INFINITE", "EMPTY", "NORMALIZED", "DOCUMENT", "PRESENT")
	}
	return false
}
