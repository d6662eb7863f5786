package olhttp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
)

var datadogSites = []string{
	"datadoghq.com", "us3.datadoghq.com", "us5.datadoghq.com", "ap1.datadoghq.com", "ap2.datadoghq.com", "uk1.datadoghq.com",
	"datadoghq.eu", "ddog-gov.com", "us2.ddog-gov.com", "datad0g.com",
}

// NewDatadog reads the settings of datadog.
func NewDatadog(s *transport.Settings, env map[string]string) *Sender {
	s.Ignore("async_transport_rules")
	sender := newSender(s, httpclient.Options{Timeout: s.Seconds("timeout", defaultTimeout), Env: env})
	sender.gzip = true

	key := s.String("api_key", env["DD_API_KEY"])
	if key == "" {
		s.Failf("api_key", "missing, and DD_API_KEY is not set")
	}
	sender.tokens = fixedToken(s, key)

	switch site := strings.TrimSpace(s.String("site", cmp.Or(env["DD_SITE"], datadogSites[0]))); {
	case slices.Contains(datadogSites, strings.ToLower(site)):
		sender.url = join(s, "site", "https://data-obs-intake."+strings.ToLower(site), defaultEndpoint)
	case strings.Contains(site, "://"):
		sender.url = join(s, "site", site, defaultEndpoint)
	default:
		s.Failf("site", "%q is neither a URL nor one of %s", site, strings.Join(datadogSites, ", "))
	}
	return sender
}
