package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Env holds environment variables by name.
type Env map[string]string

// ProcessEnv returns the variables of this process.
func ProcessEnv() Env {
	env := Env{}
	for _, pair := range os.Environ() {
		if name, value, _ := strings.Cut(pair, "="); name != "" {
			env[name] = value
		}
	}
	return env
}

var variableReference = regexp.MustCompile(`\$(\w+|\{[^}]*\})`)

// expand replaces $NAME, ${NAME} and a leading ~ until nothing changes, as
// Airflow does in every value. A name that is not set stays as written.
func (e Env) expand(text string) string {
	for range maxReferences {
		expanded := variableReference.ReplaceAllStringFunc(text, func(reference string) string {
			if value, ok := e[strings.Trim(reference, "${}")]; ok {
				return value
			}
			return reference
		})
		if expanded == "~" || strings.HasPrefix(expanded, "~/") {
			home, _ := os.UserHomeDir() // Without one, ~ stays.
			expanded = cmp.Or(e["HOME"], home, "~") + expanded[1:]
		}
		if expanded == text || len(expanded) > maxValueSize {
			break
		}
		text = expanded
	}
	return text
}

// ReadText reads a file of settings: UTF-8, or what its byte order mark says.
func ReadText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	decoded := transform.NewReader(file, unicode.BOMOverride(encoding.UTF8Validator))
	text, err := io.ReadAll(io.LimitReader(decoded, maxValueSize+1))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return "", fmt.Errorf("%s is not UTF-8 on line %d", path, 1+strings.Count(string(text), "\n"))
	}
	if len(text) > maxValueSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxValueSize>>20)
	}
	return string(text), err
}
