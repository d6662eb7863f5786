package main

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/sqllineage"
)

func BenchmarkSQLBatch(b *testing.B) {
	for _, name := range []string{"tpcds", "pipelines", "reported"} {
		b.Run(name, func(b *testing.B) {
			cases, err := os.ReadFile(filepath.Join(testenv.Shared(b), "sql", name+".jsonl"))
			if err != nil {
				b.Fatal(err)
			}
			b.ReportAllocs()
			for b.Loop() {
				if err := answerSQLCases(bytes.NewReader(cases), io.Discard, sqllineage.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
