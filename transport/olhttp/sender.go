// Package olhttp posts OpenLineage events one to a request: the transports
// http, async_http, datadog and gcplineage.
package olhttp

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/transport"
	"github.com/ol-agent/ol-agent/transport/httpclient"
)

const (
	defaultEndpoint = "api/v1/lineage"
	defaultTimeout  = 5 * time.Second
	defaultInFlight = 64
)

// Sender posts to one URL.
type Sender struct {
	client *httpclient.Client
	url    *url.URL
	// tokens is nil without authentication.
	tokens   *tokenCache
	headers  http.Header
	gzip     bool
	inFlight int
	// identify adds the id by which Google recognises a redelivery.
	identify bool
}

// New reads the settings of http and async_http. As with every constructor of
// a transport, mistakes are left in s, and the sender is of no use after one.
func New(s *transport.Settings, env map[string]string) *Sender {
	sender := newSender(s, httpclient.Options{Timeout: s.Seconds("timeout", defaultTimeout), TLS: readTLS(s), Env: env})
	endpoint := s.String("endpoint", defaultEndpoint)
	if emptied(s, "endpoint") {
		endpoint = ""
	}
	sender.url = join(s, "url", s.Required("url"), endpoint)
	sender.tokens = readAuth(s.Object("auth"), sender.client)
	sender.headers = httpclient.Headers(s, "custom_headers")
	sender.gzip = s.Choice("compression", "none", "gzip") == "gzip"
	return sender
}

// emptied tells a key that is set to nothing from one that is absent.
func emptied(s *transport.Settings, key string) bool {
	for _, spelt := range s.Keys() {
		if spelt == key {
			return s.Value(key) == nil
		}
	}
	return false
}

func newSender(s *transport.Settings, options httpclient.Options) *Sender {
	// The outbox does the queueing and the retrying, and gives up on nothing.
	s.Ignore("retry", "max_queue_size")
	client, err := httpclient.New(options)
	if err != nil {
		s.Failf("ssl_context", "%w", err)
	}
	return &Sender{client: client, inFlight: s.Int("max_concurrent_requests", defaultInFlight, 1, 10000)}
}

func readTLS(s *transport.Settings) transport.TLS {
	files := s.Object("ssl_context")
	tls := transport.TLS{
		CAFile:   files.String("ca_cert_path", ""),
		CertFile: files.String("client_cert_path", ""),
		KeyFile:  files.String("client_key_path", ""),
	}
	if verify := s.String("verify", "true"); tls.CAFile == "" {
		if on, err := strconv.ParseBool(strings.ToLower(verify)); err == nil {
			tls.SkipVerify = !on
		} else {
			tls.CAFile = verify
		}
	}
	return tls
}

// join is Python's urljoin, which drops the last segment of a base that has no
// closing slash.
func join(s *transport.Settings, key, base, endpoint string) *url.URL {
	if base == "" {
		return nil
	}
	parsed, err := httpclient.ParseURL(base)
	if err != nil {
		s.Failf(key, "%w", err)
		return nil
	}
	joined, err := parsed.Parse(endpoint)
	if err != nil {
		s.Failf("endpoint", "not a valid path")
	}
	return joined
}

// Send implements transport.Sender.
func (s *Sender) Send(ctx context.Context, batch []lineage.Message) []transport.Result {
	return transport.OneByOne(batch, func(message lineage.Message) transport.Result {
		request := httpclient.Request{Method: http.MethodPost, URL: s.url, Header: http.Header{"Content-Type": {"application/json"}}, Body: message.Body}
		if s.identify {
			request.URL = s.url.ResolveReference(&url.URL{RawQuery: "requestId=" + uuid.NewSHA1(uuid.Nil, message.Body).String()})
		}
		if s.gzip {
			request.Header.Set("Content-Encoding", "gzip")
			request.Body = compress(message.Body)
		}
		return transport.ResultOf(s.do(ctx, request))
	})
}

func (s *Sender) do(ctx context.Context, request httpclient.Request) error {
	request.Credentials = s.headers
	if s.tokens == nil {
		_, err := s.client.Do(ctx, request)
		return err
	}
	token, err := s.tokens.get(ctx)
	if err != nil {
		return err
	}
	request.Credentials = http.Header{"Authorization": {"Bearer " + token.value}}
	maps.Copy(request.Credentials, token.headers)
	maps.Copy(request.Credentials, s.headers)
	_, err = s.client.Do(ctx, request)
	switch {
	case err == nil:
		token.worked.Store(true)
	case httpclient.Status(err) == http.StatusUnauthorized && s.tokens.discard(token):
		return transport.Fail(transport.Retry, err)
	}
	return err
}

var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, 3) // The level is valid.
	return writer
}}

func compress(body []byte) []byte {
	out := bytes.NewBuffer(make([]byte, 0, len(body)/3))
	writer := compressors.Get().(*gzip.Writer)
	defer compressors.Put(writer)
	writer.Reset(out)
	_, _ = writer.Write(body) // A buffer takes everything.
	_ = writer.Close()
	return out.Bytes()
}

// Limits implements transport.Sender.
func (s *Sender) Limits() transport.Limits {
	return transport.Limits{Messages: 1, Bytes: 1 << 20, InFlight: s.inFlight}
}

// Check makes a HEAD request. An endpoint for POST may answer it with almost
// any client error, so only those about credentials count.
func (s *Sender) Check(ctx context.Context) error {
	err := s.do(ctx, httpclient.Request{Method: http.MethodHead, URL: s.url})
	if code := httpclient.Status(err); code == http.StatusNotFound || code == http.StatusNotImplemented ||
		transport.ResultOf(err).Outcome == transport.Reject {
		return nil
	}
	return err
}

// Close implements transport.Sender.
func (s *Sender) Close() error { return s.client.Close() }
