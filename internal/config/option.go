package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Name identifies an option.
type Name struct{ Section, Key string }

func (n Name) String() string { return "[" + n.Section + "] " + n.Key }

// Variable is the environment variable that sets the option.
func (n Name) Variable() string {
	return strings.ToUpper("AIRFLOW__" + n.Section + "__" + n.Key)
}

// Option declares a setting.
type Option struct {
	Name
	// Default is a string, a bool, an int or a time.Duration, which fixes the
	// option's type. In a string, {AIRFLOW_HOME} stands for that folder.
	Default any
	Help    string
	// Choices, if any, are the values that a string may have, in lower case.
	Choices []string
	// Former is the name that older versions of Airflow gave it.
	Former Name
	// Legacy is a variable of openlineage-airflow, which counts where the option
	// is empty or false.
	Legacy string
	// Dispensable makes a failed _cmd or _secret a warning.
	Dispensable bool
}

// parse reads text as the option's type, as leniently as Airflow does.
func (o Option) parse(text string) (any, error) {
	if _, ok := o.Default.(string); ok && o.Choices == nil {
		return text, nil
	}
	text, _, _ = strings.Cut(text, "#")
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "" {
		return o.Default, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	isNumber := err == nil && math.Abs(number) < 1<<53
	switch o.Default.(type) {
	case string:
		if slices.Contains(o.Choices, text) {
			return text, nil
		}
		return nil, fmt.Errorf("%q is not one of %s", text, strings.Join(o.Choices, ", "))
	case bool:
		if isTrue(text) || text == "false" || text == "f" || text == "0" {
			return isTrue(text), nil
		}
		return nil, fmt.Errorf("%q is neither true nor false", text)
	case int:
		if isNumber && number == math.Trunc(number) {
			return int(number), nil
		}
		return nil, fmt.Errorf("%q is not a whole number", text)
	case time.Duration:
		spelt := text
		if isNumber {
			spelt = strconv.FormatFloat(number, 'f', -1, 64) + "s"
		}
		if duration, err := time.ParseDuration(spelt); err == nil && duration >= 0 {
			return duration, nil
		}
		return nil, fmt.Errorf("%q is not a length of time: write seconds, or a unit as in 500ms, 5m or 24h", text)
	}
	panic(fmt.Sprintf("%s is declared with a default of type %T", o.Name, o.Default))
}

func isTrue(text string) bool {
	text = strings.ToLower(strings.TrimSpace(text))
	return text == "true" || text == "t" || text == "1"
}
