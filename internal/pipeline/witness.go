package pipeline

import (
	"context"
	"maps"

	"github.com/ol-agent/ol-agent/lineage"
)

// Witness adds the evidence of a try that is not in Airflow's own rows. The
// pipeline masks what it adds. The reports of one try share Evidence.Fields, so
// that map is replaced and never changed.
type Witness interface {
	// Capture adds what may perish. It is called before the reports are stored,
	// and again after an error.
	Capture(ctx context.Context, reports []*lineage.Report) error
	// Enrich adds what may take a while to appear, and gives each its verdict.
	Enrich(ctx context.Context, inquiries []*lineage.Inquiry)
}

func (p *Pipeline) enrich(ctx context.Context, inquiries []*lineage.Inquiry) {
	if p.Witness == nil || len(inquiries) == 0 {
		return
	}
	p.Witness.Enrich(ctx, inquiries)
	for _, inquiry := range inquiries {
		if inquiry.Added {
			p.maskEvidence(inquiry.Report)
		}
	}
}

// maskEvidence leaves the fields that other reports share as they are.
func (p *Pipeline) maskEvidence(report *lineage.Report) {
	report.Evidence.Fields = maps.Clone(report.Evidence.Fields)
	p.Masker.Evidence(&report.Evidence)
}
