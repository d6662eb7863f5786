package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	// minLength is Airflow's. A shorter secret is recognised only by its place.
	minLength = 5
	// maxPassing bounds the spellings that one generation learns from runs.
	maxPassing = 50_000
	filterBits = 20
)

// lifetime is how long a secret is remembered.
type lifetime uint8

const (
	forgotten lifetime = iota
	// passing secrets come from runs, of which there is no end. They are kept
	// for one or two generations after they were last seen.
	passing
	lasting
)

// secrets are the values that are masked wherever they appear.
type secrets struct {
	mu                   sync.RWMutex
	lasting, young, aged secretSet
	// filter has a bit for the first four bytes of each secret, so that a search
	// costs the same however many there are.
	filter *[1 << filterBits / 64]uint64
}

type secretSet struct {
	// ordinary says of each spelling whether it is an ordinary word.
	ordinary map[string]bool
	// lengths lists, by their first four bytes, the lengths of those that are not.
	lengths map[uint32][]int
}

// add reports whether the secret is new.
func (s *secrets) add(secret string, life lifetime) bool {
	secret = strings.TrimSpace(secret)
	if !isMaskable(secret) {
		return false
	}
	set := &s.lasting
	if life == passing {
		set = &s.young
	}
	s.mu.RLock()
	known := s.lasting.has(secret) || set.has(secret)
	s.mu.RUnlock()
	if known {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filter == nil || len(s.young.ordinary) >= maxPassing {
		s.age()
	}
	for _, spelling := range spellings(secret) {
		if isMaskable(spelling) {
			set.insert(spelling)
			s.mark(spelling)
		}
	}
	return true
}

func (s *secrets) age() {
	s.young, s.aged = secretSet{}, s.young
	s.filter = new([1 << filterBits / 64]uint64)
	for _, set := range s.sets() {
		for spelling := range set.ordinary {
			s.mark(spelling)
		}
	}
}

func (s *secrets) sets() [3]*secretSet { return [3]*secretSet{&s.lasting, &s.young, &s.aged} }

func head(text string) uint32 {
	_ = text[3]
	return uint32(text[0]) | uint32(text[1])<<8 | uint32(text[2])<<16 | uint32(text[3])<<24
}

func filterBit(text string) uint32 { return head(text) * 0x9E3779B1 >> (32 - filterBits) }

func (s *secrets) mark(spelling string) {
	bit := filterBit(spelling)
	s.filter[bit/64] |= 1 << (bit % 64)
}

func (s *secrets) mayStart(text string) bool {
	bit := filterBit(text)
	return s.filter[bit/64]&(1<<(bit%64)) != 0
}

// find appends an edit for each secret in text that is no ordinary word. The
// caller holds the lock.
func (s *secrets) find(text string, edits []edit) []edit {
	if s.filter == nil {
		return edits
	}
	for i := 0; i+minLength <= len(text); i++ {
		if !s.mayStart(text[i:]) {
			continue
		}
		for _, set := range s.sets() {
			for _, length := range set.lengths[head(text[i:])] {
				if end := i + length; end <= len(text) {
					if ordinary, ok := set.ordinary[text[i:end]]; ok && !ordinary {
						edits = append(edits, edit{i, end, Mask})
					}
				}
			}
		}
	}
	return edits
}

// hasWord reports whether word is a secret. The caller holds the lock.
func (s *secrets) hasWord(word string) bool {
	return s.filter != nil && len(word) >= minLength && s.mayStart(word) &&
		(s.lasting.has(word) || s.young.has(word) || s.aged.has(word))
}

func (set *secretSet) has(spelling string) bool {
	_, ok := set.ordinary[spelling]
	return ok
}

func (set *secretSet) insert(spelling string) {
	if set.ordinary == nil {
		set.ordinary, set.lengths = map[string]bool{}, map[uint32][]int{}
	}
	ordinary := isOrdinary(spelling)
	// The spelling may be a slice of a large document.
	set.ordinary[strings.Clone(spelling)] = ordinary
	if lengths := set.lengths[head(spelling)]; !ordinary && !slices.Contains(lengths, len(spelling)) {
		set.lengths[head(spelling)] = append(lengths, len(spelling))
	}
}

func isMaskable(secret string) bool {
	return len(secret) >= minLength && !strings.EqualFold(secret, "airflow") && !strings.EqualFold(secret, "false") &&
		strings.Trim(secret, "*") != ""
}

// spellings lists the ways in which a secret is written in URLs, SQL, JSON and
// shell commands, and each line of a long one, which a log shows apart.
func spellings(secret string) []string {
	quoted, _ := json.Marshal(secret) // A string always encodes.
	escaped := url.QueryEscape(secret)
	percent := strings.ReplaceAll(escaped, "+", "%20")
	backslashed := strings.ReplaceAll(secret, `\`, `\\`)
	all := []string{
		secret, escaped, percent, strings.ReplaceAll(percent, "%2F", "/"),
		string(quoted[1 : len(quoted)-1]),
		strings.ReplaceAll(backslashed, `"`, `\"`),
		strings.ReplaceAll(backslashed, `'`, `\'`),
		strings.ReplaceAll(secret, `'`, `''`),
		strings.ReplaceAll(secret, `'`, `'"'"'`),
		strings.ReplaceAll(secret, `'`, `'\''`),
		base64.RawStdEncoding.EncodeToString([]byte(secret)),
	}
	if strings.Contains(secret, "\n") && !json.Valid([]byte(secret)) {
		for line := range strings.Lines(secret) {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return all
}

// isOrdinary reports whether a secret could as well be a name or a number, as
// the password "orders" could. Masking it inside names would lose lineage, and
// give the password away to anyone who knows the tables.
func isOrdinary(secret string) bool {
	const longestNumber, longestWords, mostConsonants = 7, 14, 4
	if strings.Trim(secret, "0123456789") == "" {
		return len(secret) <= longestNumber
	}
	lower := strings.ToLower(secret)
	if len(secret) > longestWords || secret[1:] != lower[1:] && secret != strings.ToUpper(secret) {
		return false
	}
	for _, telltale := range []string{"password", "secret", "token"} {
		if strings.Contains(lower, telltale) {
			return strings.TrimSuffix(lower, "s") == telltale
		}
	}
	consonants := 0
	for i := range len(lower) {
		switch c := lower[i]; {
		case strings.IndexByte("aeiouy_", c) >= 0:
			consonants = 0
		case !isLower(c) || consonants == mostConsonants:
			return false
		default:
			consonants++
		}
	}
	return true
}
