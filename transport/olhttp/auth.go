package olhttp

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/sync/singleflight"

	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
)

// unknownLifetime is how long a token that names no expiry is used. A 401 ends
// it sooner.
const unknownLifetime = 5 * time.Minute

type token struct {
	value string
	// headers go with the token.
	headers http.Header
	renewAt time.Time
	worked  atomic.Bool
}

// tokenCache holds a bearer token, and renews it once for all who wait.
type tokenCache struct {
	// fetch is nil for a key that never changes.
	fetch   func(context.Context) (*token, error)
	current atomic.Pointer[token]
	flight  singleflight.Group
}

func fixedToken(s *transport.Settings, key string) *tokenCache {
	if key = strings.TrimSpace(key); !httpguts.ValidHeaderFieldValue(key) {
		s.Failf("api_key", "holds a line break or a control character")
	}
	cache := &tokenCache{}
	cache.current.Store(&token{value: key})
	return cache
}

func (c *tokenCache) get(ctx context.Context) (*token, error) {
	if current := c.current.Load(); c.fetch == nil || current != nil && time.Now().Before(current.renewAt) {
		return current, nil
	}
	renewal := c.flight.DoChan("", func() (any, error) {
		// Others wait for it too. The client's time-out bounds it.
		fresh, err := c.fetch(context.WithoutCancel(ctx))
		c.current.Store(fresh)
		return fresh, err
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case renewed := <-renewal:
		if renewed.Err == nil {
			return renewed.Val.(*token), nil
		}
		// The cause is not wrapped: its status is not the backend's.
		result := transport.ResultOf(transport.Blameless(renewed.Err))
		return nil, &transport.Failure{Outcome: result.Outcome, RetryAfter: result.RetryAfter, Err: errors.New("get a token: " + renewed.Err.Error())}
	}
}

// discard drops a refused token, and reports whether a new one may do better.
func (c *tokenCache) discard(refused *token) bool {
	if c.fetch == nil {
		return false
	}
	c.current.CompareAndSwap(refused, nil)
	return refused.worked.Load()
}

func readAuth(s *transport.Settings, client *httpclient.Client) *tokenCache {
	if len(s.Keys()) == 0 {
		return nil
	}
	switch kind := s.Required("type"); strings.ToLower(kind) {
	case "api_key":
		return fixedToken(s, s.Required("api_key"))
	case "jwt":
		endpoint := readTokenEndpoint(s, client, "token", "access_token")
		endpoint.request.Secrets = []string{s.Required("api_key")}
		endpoint.request.Body = []byte(url.Values{
			"apikey":        endpoint.request.Secrets,
			"grant_type":    {s.String("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")},
			"response_type": {s.String("response_type", "token")},
		}.Encode())
		return &tokenCache{fetch: endpoint.fetch}
	case "oauth2":
		return &tokenCache{fetch: readClientCredentials(s, client).fetch}
	case "":
	default:
		s.Failf("type", "%q is not supported; use api_key, jwt or oauth2, or run a Python token provider with the command transport", kind)
	}
	s.Ignore(s.Keys()...)
	return nil
}

func readClientCredentials(s *transport.Settings, client *httpclient.Client) *tokenEndpoint {
	endpoint := readTokenEndpoint(s, client, "access_token")
	id, secret := s.Required("client_id"), s.Required("client_secret")
	form := url.Values{"grant_type": {"client_credentials"}}
	if scope := s.String("scope", ""); scope != "" {
		form.Set("scope", scope)
	}
	if s.Choice("client_auth_method", "client_secret_basic", "client_secret_post") == "client_secret_post" {
		form.Set("client_id", id)
		form.Set("client_secret", secret)
	} else {
		endpoint.request.Credentials = http.Header{"Authorization": {"Basic " + httpclient.BasicToken(url.QueryEscape(id), url.QueryEscape(secret))}}
	}
	endpoint.request.Body, endpoint.request.Secrets = []byte(form.Encode()), []string{secret}
	return endpoint
}

// tokenEndpoint exchanges a form for a token that expires.
type tokenEndpoint struct {
	client       *httpclient.Client
	request      httpclient.Request
	tokenFields  []string
	expiresField string
	margin       time.Duration
}

func readTokenEndpoint(s *transport.Settings, client *httpclient.Client, tokenFields ...string) *tokenEndpoint {
	return &tokenEndpoint{
		client: client,
		request: httpclient.Request{
			Method: http.MethodPost,
			URL:    join(s, "token_endpoint", s.Required("token_endpoint"), ""),
			Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}},
		},
		tokenFields:  s.Strings("token_fields", tokenFields...),
		expiresField: s.String("expires_in_field", "expires_in"),
		margin:       time.Duration(s.Int("token_refresh_buffer", 120, 0, 86400)) * time.Second,
	}
}

func (e *tokenEndpoint) fetch(ctx context.Context) (*token, error) {
	body, err := e.client.Do(ctx, e.request)
	if err != nil {
		return nil, err
	}
	fields, _ := gjson.ParseBytes(body).Value().(map[string]any)
	answer := transport.NewSettings("", fields)
	for _, field := range e.tokenFields {
		if value := answer.String(field, ""); value != "" {
			return newToken(value, answer.Seconds(e.expiresField, jwtLifetime(value)), e.margin), nil
		}
	}
	return nil, transport.Fail(transport.Hold, fmt.Errorf("the answer of %s has no %s: set token_fields",
		httpclient.Describe(e.request.URL), strings.Join(e.tokenFields, " or ")))
}

// newToken uses at least half of a lifetime, or a margin longer than the
// lifetime would cost a token for every event.
func newToken(value string, lifetime, margin time.Duration) *token {
	return &token{value: value, renewAt: time.Now().Add(max(lifetime-margin, lifetime/2))}
}

func jwtLifetime(value string) time.Duration {
	if parts := strings.Split(value, "."); len(parts) == 3 {
		claims, _ := base64.RawURLEncoding.DecodeString(parts[1]) // Then there is no claim.
		if expiry := gjson.GetBytes(claims, "exp"); expiry.Exists() {
			return time.Until(time.Unix(expiry.Int(), 0))
		}
	}
	return unknownLifetime
}
