package olhttp

import (
	"testing"

	"github.com/ol-agent/ol-agent/transport"
)

// The addresses are only read: nothing is sent to them.
func TestDefaultAddresses(t *testing.T) {
	datadog := NewDatadog(transport.NewSettings("", nil), map[string]string{"DD_SITE": "datadoghq.eu", "DD_API_KEY": "key"})
	if got := datadog.url.String(); got != "https://data-obs-intake.datadoghq.eu/api/v1/lineage" || datadog.tokens.current.Load().value != "key" {
		t.Error(got)
	}
	gcp := NewGCP(transport.NewSettings("", map[string]any{"project_id": "shop"}), nil)
	if got := gcp.url.String(); got != "https://datalineage.googleapis.com/v1/projects/shop/locations/us-central1:processOpenLineageRunEvent" {
		t.Error(got)
	}
}
