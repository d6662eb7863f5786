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
	// Enrich adds what may take a while to appear, and gives each its verdict.
	// It fails only when ctx ends, or for final inquiries that are worth repeating.
	Enrich(ctx context.Context, inquiries []*lineage.Inquiry) error
}

func (p *Pipeline) enrich(ctx context.Context, inquiries []*lineage.Inquiry) error {
	if p.Witness == nil || len(inquiries) == 0 {
		return nil
	}
	err := p.Witness.Enrich(ctx, inquiries)
	for _, inquiry := range inquiries {
		if inquiry.Added {
			p.maskEvidence(inquiry.Report)
		}
	}
	return err
}

// maskEvidence leaves the fields that other reports share as they are.
func (p *Pipeline) maskEvidence(report *lineage.Report) {
	report.Evidence.Fields = maps.Clone(report.Evidence.Fields)
	p.Masker.Evidence(&report.Evidence)
}
