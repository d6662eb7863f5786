package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

const (
	defaultSection = "DEFAULT"
	// maxReferences is configparser's limit on nested %(name)s references.
	maxReferences = 10
	maxValueSize  = 16 << 20
)

// ini is a file as Python's configparser reads it, by section and lower-case key.
type ini map[string]map[string]*entry

type entry struct {
	lines []string
	line  int
}

// parseINI never quotes a line in an error, since any line may hold a secret.
func parseINI(text string) (ini, error) {
	file := ini{}
	var (
		section map[string]*entry
		open    *entry
		indent  int
	)
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	for i, raw := range strings.Split(text, "\n") {
		line := strings.TrimSpace(raw)
		depth := strings.IndexFunc(raw, func(r rune) bool { return !unicode.IsSpace(r) })
		switch {
		case line == "" && open == nil, line != "" && (line[0] == '#' || line[0] == ';'):
			continue
		case line == "", open != nil && depth > indent:
			open.lines = append(open.lines, line)
			continue
		}
		indent = depth
		if end := strings.LastIndexByte(line, ']'); line[0] == '[' && end > 1 {
			name := line[1:end]
			if file[name] == nil {
				file[name] = map[string]*entry{}
			} else if name != defaultSection {
				return nil, fmt.Errorf("line %d: the section [%s] appears twice", i+1, name)
			}
			section, open = file[name], nil
			continue
		}
		cut := strings.IndexAny(line, "=:")
		if section == nil {
			return nil, fmt.Errorf("line %d: expected a [section] before the first option", i+1)
		}
		if cut < 1 {
			return nil, fmt.Errorf("line %d: expected 'option = value'; indent every line that continues a value, a closing bracket too", i+1)
		}
		key := strings.ToLower(strings.TrimSpace(line[:cut]))
		if first := section[key]; first != nil {
			return nil, fmt.Errorf("line %d: the option is already set on line %d", i+1, first.line)
		}
		open = &entry{lines: []string{strings.TrimSpace(line[cut+1:])}, line: i + 1}
		section[key] = open
	}
	return file, nil
}

func (f ini) find(section, key string) *entry {
	if f[section] == nil {
		return nil
	}
	if found := f[section][key]; found != nil {
		return found
	}
	return f[defaultSection][key]
}

// value resolves %% and %(name)s in an entry of section.
func (f ini) value(section string, e *entry, depth int) (string, error) {
	if depth >= maxReferences {
		return "", errors.New("its %(name)s references go round in a circle")
	}
	rest := strings.TrimRightFunc(strings.Join(e.lines, "\n"), unicode.IsSpace)
	var out strings.Builder
	for out.Len() <= maxValueSize {
		before, after, found := strings.Cut(rest, "%")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		if strings.HasPrefix(after, "%") {
			out.WriteByte('%')
			rest = after[1:]
			continue
		}
		name, tail, closed := strings.Cut(after, ")s")
		if !closed || !strings.HasPrefix(name, "(") {
			return "", errors.New("write each % as %%")
		}
		target := f.find(section, strings.ToLower(name[1:]))
		if target == nil {
			return "", errors.New("a %(name)s in it names no option of the section; write a plain % as %%")
		}
		text, err := f.value(section, target, depth+1)
		if err != nil {
			return "", err
		}
		out.WriteString(text)
		rest = tail
	}
	return "", fmt.Errorf("it is longer than %d MiB", maxValueSize>>20)
}
