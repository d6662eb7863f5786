package policy

// Prefix compiles a pattern that matches from the start of a text, as Python's
// re.match does. The function fails only by running out of time.
func Prefix(source string, ignoreCase bool) (func(string) (bool, error), error) {
	// On its own first, so that a stray bracket cannot pair with those added here.
	if _, err := compilePattern(source); err != nil {
		return nil, err
	}
	flags := globalFlags.FindString(source)
	source = "(?:" + source[len(flags):] + ")(?s:.*)"
	if ignoreCase {
		flags += "(?i)"
	}
	compiled, err := compilePattern(flags + source)
	if err != nil {
		return nil, err
	}
	return compiled.match, nil
}
