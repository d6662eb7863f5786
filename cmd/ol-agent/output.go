package main

import (
	"bytes"
	"encoding/json"
	"io"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

func printJSON(cmd *cobra.Command, value any) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// newTable aligns tab-separated lines. The caller flushes it.
func newTable(cmd *cobra.Command) *tabwriter.Writer {
	return tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
}

// plainText keeps users' names and SQL from steering the terminal.
type plainText struct{ io.Writer }

func (p plainText) Write(text []byte) (int, error) {
	_, err := p.Writer.Write(bytes.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return -1
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return unicode.ReplacementChar
		}
		return r
	}, text))
	return len(text), err
}
