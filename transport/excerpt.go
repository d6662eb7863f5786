package transport

import "strings"

const (
	maxExcerpt = 500
	// A shorter value, such as a header's "1", would blank out ordinary text.
	minSecret = 6
)

// Excerpt makes the start of what a backend said fit for an error: one short
// line, without the given secrets.
func Excerpt(said []byte, secrets ...string) string {
	text := string(said)
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	if len(text) > maxExcerpt {
		text = text[:maxExcerpt] + "…"
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "")), " ")
}
