package ast

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ol-agent/ol-agent/sqllineage/internal/dialect"
)

// Name is an identifier without its quotes. The zero value is no name.
type Name struct {
	Text string
	// Hash is equal for names that differ only in letter case.
	Hash   uint32
	Quoted bool
}

// Excluded names the row that an upsert could not insert.
var Excluded = NewName("excluded", false)

// NewName returns a name with its hash.
func NewName(text string, quoted bool) Name {
	var hash, seen uint32
	for i := range len(text) {
		hash = hash*31 + uint32(text[i]|0x20)
		seen |= uint32(text[i])
	}
	if seen >= utf8.RuneSelf {
		hash = 0
		for _, r := range text {
			hash = hash*31 + uint32(unicode.ToLower(r)|0x20)
		}
	}
	return Name{Text: text, Hash: hash, Quoted: quoted}
}

// Like reports whether two names differ at most in letter case.
func (n Name) Like(other Name) bool {
	return n.Hash == other.Hash && (n.Text == other.Text || strings.EqualFold(n.Text, other.Text))
}

// Same reports whether the database takes two names for one.
func (n Name) Same(other Name, rule dialect.Case) bool {
	switch {
	case !n.Like(other):
		return false
	case rule == dialect.Insensitive:
		return true
	case rule == dialect.Sensitive || n.Quoted && other.Quoted:
		return n.Text == other.Text
	case !n.Quoted && !other.Quoted:
		return true
	case other.Quoted:
		n = other
	}
	if rule == dialect.FoldsLower {
		return n.Text == strings.ToLower(n.Text)
	}
	return n.Text == strings.ToUpper(n.Text)
}

// Is reports whether the name is this word, in any letter case.
func (n Name) Is(word string) bool {
	return len(n.Text) == len(word) && strings.EqualFold(n.Text, word)
}

// TableName is a dotted name or a storage location. With neither, it stands for
// a table that the SQL does not name; the parser has then reported why.
type TableName struct {
	Parts    []Name
	Link     string // Oracle's @link
	Location string
	Pos      int32
	// Variable marks T-SQL's @t, which lives only as long as the script.
	Variable bool
}

// Last returns the last part of the name.
func (t *TableName) Last() Name {
	if len(t.Parts) == 0 {
		return Name{}
	}
	return t.Parts[len(t.Parts)-1]
}
