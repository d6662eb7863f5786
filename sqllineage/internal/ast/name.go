package ast

import (
	"encoding/binary"
	"strings"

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
	hash, ascii := foldedHash(text)
	if !ascii {
		hash, _ = foldedHash(strings.ToLower(text))
	}
	return Name{Text: text, Hash: hash, Quoted: quoted}
}

// foldedHash takes eight bytes at a time, and ignores the bit that makes a letter lower case.
func foldedHash(text string) (_ uint32, ascii bool) {
	const ones, prime = 0x0101010101010101, 0x9e3779b97f4a7c15
	var hash, seen uint64
	for rest := text; len(rest) > 0; rest = rest[min(8, len(rest)):] {
		var word uint64
		switch {
		case len(rest) >= 8:
			word = binary.LittleEndian.Uint64([]byte(rest[:8]))
		case len(text) >= 8:
			word = binary.LittleEndian.Uint64([]byte(text[len(text)-8:]))
		default:
			for i := range len(rest) {
				word = word<<8 | uint64(rest[i])
			}
		}
		seen |= word
		hash = (hash ^ hash>>29 ^ (word | 0x20*ones)) * prime
	}
	return uint32(hash >> 32), seen&(0x80*ones) == 0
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
