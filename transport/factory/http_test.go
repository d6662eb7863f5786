package factory_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ol-agent/ol-agent/e2e/testenv"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/factory"
	. "github.com/ol-agent/ol-agent/transport/transporttest"
)

const withCredentials = `{"type": "http", "url": %q, "auth": {"type": "api_key", "apikey": "key-s3cret"}, "custom_headers": {"X-Key": "header-s3cret"}}`

func TestEachStatusHasItsOutcome(t *testing.T) {
	backend := NewBackend(t, nil)
	sender := open(t, withCredentials, backend.URL)
	for outcome, codes := range map[transport.Outcome][]int{
		transport.Delivered: {200, 201, 202, 204},
		transport.Retry:     {408, 429, 500, 502, 503, 504},
		transport.Hold:      {300, 401, 403, 404, 407},
		transport.Reject:    {400, 405, 409, 413, 422},
	} {
		for _, code := range codes {
			backend.Answer(Reply(code, "no use:\n key-s3cret header-s3cret"+strings.Repeat(" and so on", 1000)))
			if result := sendOne(t, sender, outcome); result.Err != nil {
				wantError(t, result.Err, fmt.Sprintf("%d %s: no use: *** ***", code, http.StatusText(code)))
				if len(result.Err.Error()) > 700 {
					t.Errorf("an error of %d bytes", len(result.Err.Error()))
				}
			}
		}
	}
	backend.Answer(Reply(200, "\n<!DOCTYPE html><title>Sign in</title>"))
	wantError(t, sendOne(t, sender, transport.Hold).Err, "web page")
}

func TestRejectionDoesNotStopABatchButAnOutageDoes(t *testing.T) {
	codes := make(chan int, 3)
	codes <- 422
	codes <- 200
	codes <- 503
	backend := NewBackend(t, nil).Answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-codes) })
	results := Expect(t, open(t, withCredentials, backend.URL), events("a", "b", "c", "d"), transport.Reject, transport.Delivered, transport.Retry, transport.Retry)
	if !errors.Is(results[3].Err, transport.ErrNotTried) {
		t.Error(results[3].Err)
	}
}

func TestRetryAfterIsReadInBothForms(t *testing.T) {
	backend := NewBackend(t, nil)
	sender := open(t, withCredentials, backend.URL)
	for header, want := range map[string]time.Duration{
		"7200": 2 * time.Hour, time.Now().Add(time.Hour).UTC().Format(http.TimeFormat): time.Hour,
		"-5": 0, "soon": 0, "Mon, 02 Jan 2006 15:04:05 GMT": 0, "99999999999999999999": (1<<32 - 1) * time.Second,
	} {
		backend.Answer(Reply(429, "", "Retry-After", header))
		if got := sendOne(t, sender, transport.Retry).RetryAfter; got.Round(time.Hour) != want.Round(time.Hour) {
			t.Errorf("%s: %s, want %s", header, got, want)
		}
	}
}

func TestNetworkFailuresAreRetried(t *testing.T) {
	backend := NewBackend(t, nil)
	sender := open(t, `{"type": "http", "url": "%s/?key=s3cret", "endpoint": "", "timeout": 0.2}`, strings.Replace(backend.URL, "//", "//u:s3cret@", 1))
	backend.Answer(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	wantError(t, sendOne(t, sender, transport.Retry).Err, "timeout")
	backend.Answer(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantError(t, sendOne(t, sender, transport.Retry).Err, backend.URL)
	backend.Close()
	wantError(t, sendOne(t, sender, transport.Retry).Err, "refused")
}

func TestRedirects(t *testing.T) {
	certificates := testenv.NewCertificates(t)
	other := NewBackend(t, nil)
	redirecting := func(backend *Backend, code int, target string) *Backend {
		return backend.Answer(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/moved" {
				http.Redirect(w, r, target, code)
			}
		})
	}
	t.Run("on the same origin keep the credentials", func(t *testing.T) {
		backend := redirecting(NewBackend(t, nil), 308, "/moved")
		sendOne(t, open(t, withCredentials, backend.URL), transport.Delivered)
		if got := backend.Take()[1]; got.Header.Get("Authorization") != "Bearer key-s3cret" || got.Header.Get("X-Key") == "" || got.Body == "" {
			t.Errorf("%+v", got)
		}
	})
	t.Run("to another origin carry none", func(t *testing.T) {
		backend := redirecting(NewBackend(t, nil), 307, other.URL)
		sendOne(t, open(t, withCredentials, strings.Replace(backend.URL, "//", "//u:s3cret@", 1)), transport.Delivered)
		if got := other.Take()[0]; got.Header.Get("Authorization")+got.Header.Get("X-Key")+got.Header.Get("Referer") != "" || got.Body == "" {
			t.Errorf("%+v", got)
		}
	})
	t.Run("that would drop the body are no delivery", func(t *testing.T) {
		for _, code := range []int{301, 302, 303} {
			wantError(t, sendOne(t, open(t, withCredentials, redirecting(NewBackend(t, nil), code, "/moved").URL), transport.Hold).Err, "/moved")
		}
	})
	t.Run("in a circle end", func(t *testing.T) {
		wantError(t, sendOne(t, open(t, withCredentials, redirecting(NewBackend(t, nil), 307, "/again").URL), transport.Hold).Err, "too many")
	})
	t.Run("out of TLS are refused", func(t *testing.T) {
		backend := redirecting(NewBackend(t, certificates.Server), 307, other.URL)
		wantError(t, sendOne(t, open(t, `{"type": "http", "url": %q, "verify": false}`, backend.URL), transport.Hold).Err, "not encrypted")
	})
	t.Run("show no certificate to another origin", func(t *testing.T) {
		backend := redirecting(NewBackend(t, certificates.Server), 307, NewBackend(t, certificates.Server).URL)
		sender := open(t, `{"type": "http", "url": %q, "verify": false, "sslContext": {"clientCertPath": %q}}`, backend.URL, certificates.Both)
		wantError(t, sendOne(t, sender, transport.Hold).Err, "credentials")
	})
	t.Run("of a token request take no key to another origin", func(t *testing.T) {
		tokens := redirecting(NewBackend(t, nil), 307, other.URL)
		sendOne(t, open(t, `{"type": "http", "url": %q, "auth": {"type": "jwt", "apiKey": "s3cret", "tokenEndpoint": %q}}`, other.URL, tokens.URL), transport.Hold)
	})
	if stray := other.Take(); len(stray) > 0 {
		t.Errorf("the other origin got %+v", stray)
	}
}

func TestPrivateCA(t *testing.T) {
	certificates := testenv.NewCertificates(t)
	backend := NewBackend(t, certificates.Server)
	wantError(t, sendOne(t, open(t, `{"type": "http", "url": %q}`, backend.URL), transport.Hold).Err, "REQUESTS_CA_BUNDLE")
	sendOne(t, open(t, `{"type": "http", "url": %q, "verify": %q}`, backend.URL, testenv.NewCertificates(t).CAFile), transport.Hold)
	sendOne(t, open(t, `{"type": "http", "url": %q, "verify": "False"}`, backend.URL), transport.Delivered)
	sendOne(t, open(t, `{"type": "http", "url": %q, "verify": %q}`, backend.URL, strings.TrimSuffix(certificates.CAFile, "ca.pem")), transport.Delivered)
	sendOne(t, openWith(t, factory.Options{Env: map[string]string{"REQUESTS_CA_BUNDLE": certificates.CAFile}}, withCredentials, backend.URL), transport.Delivered)
	backend.Take()
	sendOne(t, open(t, `{"type": "http", "url": %q, "sslcontext": {"cacertpath": %q, "client_cert_path": %q, "clientKeyPath": %q}}`,
		backend.URL, certificates.CAFile, certificates.CertFile, certificates.KeyFile), transport.Delivered)
	if !backend.Take()[0].Certified {
		t.Error("no client certificate")
	}
}

func TestProxyVariables(t *testing.T) {
	proxy := NewBackend(t, nil)
	for _, variable := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
		env := map[string]string{variable: strings.Replace(proxy.URL, "//", "//u:s3cret@", 1), "NO_PROXY": "other.invalid"}
		sendOne(t, openWith(t, factory.Options{Env: env}, withCredentials, "http://lineage.invalid"), transport.Delivered)
		if got := proxy.Take()[0]; got.URI != "http://lineage.invalid/api/v1/lineage" || got.Header.Get("Proxy-Authorization") == "" {
			t.Errorf("%s: %+v", variable, got)
		}
	}
}

func TestTokens(t *testing.T) {
	backend, tokens := NewBackend(t, nil), NewBackend(t, nil)
	fresh := func(answer http.HandlerFunc) transport.Sender {
		tokens.Answer(answer).Take()
		backend.Answer(nil).Take()
		return open(t, `{"type": "http", "url": %q, "auth": {"type": "jwt", "api_key": "key-s3cret", "token_endpoint": %q}}`, backend.URL, tokens.URL)
	}
	wantFetches := func(t *testing.T, want int) {
		t.Helper()
		if got := len(tokens.Take()); got != want {
			t.Errorf("%d token requests, want %d", got, want)
		}
	}
	t.Run("are kept, even when shorter-lived than the margin", func(t *testing.T) {
		sender := fresh(Reply(200, `{"Access_Token": "abc", "expiresIn": "100"}`))
		sendOne(t, sender, transport.Delivered)
		var senders sync.WaitGroup
		for range 8 {
			senders.Go(func() { sender.Send(t.Context(), events("job")) })
		}
		senders.Wait()
		wantFetches(t, 1)
	})
	t.Run("are renewed at their exp claim", func(t *testing.T) {
		claims := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, time.Now().Unix()-1))
		Expect(t, fresh(Reply(200, `{"token": "e30.`+claims+`.c2ln"}`)), events("a", "b"), transport.Delivered)
		wantFetches(t, 2)
	})
	t.Run("are replaced once when revoked", func(t *testing.T) {
		sender := fresh(Reply(200, `{"token": "abc"}`))
		sendOne(t, sender, transport.Delivered)
		backend.Answer(Reply(401, ""))
		sendOne(t, sender, transport.Retry)
		sendOne(t, sender, transport.Hold)
		wantFetches(t, 2)
	})
	t.Run("that cannot be had set nothing aside", func(t *testing.T) {
		sendOne(t, fresh(Reply(503, "")), transport.Retry)
		wantError(t, sendOne(t, fresh(Reply(400, "bad key key-s3cret")), transport.Hold).Err, "get a token")
		wantError(t, sendOne(t, fresh(Reply(200, `{"id_token": "s3cret"}`)), transport.Hold).Err, "token_fields")
		wantError(t, fresh(Reply(404, "")).Check(t.Context()), "404")
	})
}

func TestGoogleCredentials(t *testing.T) {
	key, tokens := serviceAccount(t)
	backend := NewBackend(t, nil)
	// With this set, the search for default credentials goes no further.
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", key)
	const config = `{"type": "gcplineage", "url": %q, "project_id": "shop", "location": "eu"}`
	sendOne(t, openWith(t, factory.Options{Env: map[string]string{"GOOGLE_CLOUD_QUOTA_PROJECT": "billing"}}, config, backend.URL), transport.Delivered)
	got := backend.Take()[0]
	if !strings.HasPrefix(got.URI, "/v1/projects/shop/locations/eu:processOpenLineageRunEvent?requestId=") || got.Header.Get("Authorization") != "Bearer granted" ||
		got.Header.Get("X-Goog-User-Project") != "billing" {
		t.Errorf("%+v", got)
	}
	Expect(t, open(t, config, backend.URL), events("job", "another"), transport.Delivered)
	if again := backend.Take(); again[0].URI != got.URI || again[1].URI == got.URI {
		t.Errorf("an event and its request id do not go together: %+v", again)
	}
	tokens.Answer(Reply(400, `{"error": "invalid_grant"}`))
	wantError(t, sendOne(t, open(t, config, backend.URL), transport.Hold).Err, "invalid_grant")
}
