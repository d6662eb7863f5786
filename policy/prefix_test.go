package policy

import "testing"

func TestPrefixMatchesAsReMatchDoes(t *testing.T) {
	for _, c := range []struct {
		source, text     string
		ignoreCase, want bool
	}{
		{"s3:tmp", "s3:tmp/a\nb", false, true}, {"tmp", "s3:tmp", false, false}, {"a|b", "bc", false, true},
		{"ab$", "abc", false, false}, {"AB", "abc", true, true}, {"AB", "abc", false, false},
		{"(?i)AB", "abc", false, true}, {"(?s)A.", "a\n", true, true}, {"(?!test_)", "test_a", true, false},
	} {
		match, err := Prefix(c.source, c.ignoreCase)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := match(c.text); got != c.want || err != nil {
			t.Errorf("%+v: %t, %v", c, got, err)
		}
	}
}
