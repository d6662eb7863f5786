package olhttp

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
)

const (
	gcpScope   = "https://www.googleapis.com/auth/cloud-platform"
	gcpTimeout = time.Minute
)

// NewGCP reads the settings of gcplineage. It calls the REST form of the
// method that the Python client calls over gRPC.
func NewGCP(s *transport.Settings, env map[string]string) *Sender {
	s.Ignore("async_transport_rules")
	sender := newSender(s, httpclient.Options{Timeout: s.Seconds("timeout", gcpTimeout), Env: env})
	method := fmt.Sprintf("v1/projects/%s/locations/%s:processOpenLineageRunEvent",
		url.PathEscape(s.Required("project_id")), url.PathEscape(s.String("location", "us-central1")))
	sender.url = join(s, "url", s.String("url", "https://datalineage.googleapis.com"), method)
	sender.identify = true
	path := s.String("credentials_path", "")
	sender.tokens = &tokenCache{fetch: func(ctx context.Context) (*token, error) {
		return gcpToken(context.WithValue(ctx, oauth2.HTTPClient, sender.client.HTTP), path, env["GOOGLE_CLOUD_QUOTA_PROJECT"])
	}}
	return sender
}

// gcpToken reads the credentials each time, so that a replaced key takes effect.
func gcpToken(ctx context.Context, path, quotaProject string) (*token, error) {
	credentials, err := gcpCredentials(ctx, path)
	if err != nil {
		return nil, transport.Fail(transport.Hold, err)
	}
	granted, err := credentials.TokenSource.Token()
	if err != nil {
		return nil, httpclient.ClassifyOAuth(err)
	}
	lifetime := unknownLifetime
	if !granted.Expiry.IsZero() {
		lifetime = time.Until(granted.Expiry)
	}
	fresh := newToken(granted.AccessToken, lifetime, 2*time.Minute)
	// A user's own credentials are refused without a project to bill.
	if quotaProject == "" {
		quotaProject = gjson.GetBytes(credentials.JSON, "quota_project_id").String()
	}
	if quotaProject != "" {
		fresh.headers = http.Header{"X-Goog-User-Project": {quotaProject}}
	}
	return fresh, nil
}

func gcpCredentials(ctx context.Context, path string) (*google.Credentials, error) {
	if path == "" {
		return google.FindDefaultCredentials(ctx, gcpScope)
	}
	key, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return google.CredentialsFromJSONWithType(ctx, key, google.ServiceAccount, gcpScope)
}
