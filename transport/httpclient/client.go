// Package httpclient makes the requests of every HTTP backend, and decides what
// each failure means. Credentials go to the configured origin alone, and no
// error quotes them.
package httpclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/ol-agent/ol-agent/internal/version"
	"github.com/ol-agent/ol-agent/transport"
)

const (
	maxRedirects = 10
	// maxResponse is far above the widest schema that a catalog returns.
	maxResponse = 32 << 20
	maxIdle     = 256
)

// Options describe how servers are reached.
type Options struct {
	// Timeout bounds connecting, and then the wait for an answer. The whole
	// exchange may take four times as long.
	Timeout time.Duration
	TLS     transport.TLS
	// Env holds the proxy and CA variables that Python's requests obeys.
	Env map[string]string
}

// Client is safe for concurrent use.
type Client struct {
	// HTTP follows no redirects.
	HTTP           *http.Client
	hasCertificate bool
}

// New reads the certificate files that the options name.
func New(options Options) (*Client, error) {
	env := func(name string) string { return cmp.Or(options.Env[strings.ToLower(name)], options.Env[name]) }
	if !options.TLS.SkipVerify {
		options.TLS.CAFile = cmp.Or(options.TLS.CAFile, env("REQUESTS_CA_BUNDLE"), env("CURL_CA_BUNDLE"))
	}
	tlsConfig, err := options.TLS.Config()
	if err != nil {
		return nil, err
	}
	proxy := (&httpproxy.Config{
		HTTPProxy:  cmp.Or(env("HTTP_PROXY"), env("ALL_PROXY")),
		HTTPSProxy: cmp.Or(env("HTTPS_PROXY"), env("ALL_PROXY")),
		NoProxy:    env("NO_PROXY"),
	}).ProxyFunc()
	return &Client{
		hasCertificate: options.TLS.CertFile != "",
		HTTP: &http.Client{
			Timeout:       4 * options.Timeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				Proxy:                 func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
				DialContext:           (&net.Dialer{Timeout: options.Timeout}).DialContext,
				TLSClientConfig:       tlsConfig,
				TLSHandshakeTimeout:   options.Timeout,
				ResponseHeaderTimeout: options.Timeout,
				MaxIdleConnsPerHost:   maxIdle,
				// Below Marquez's 30 s, so that no event meets a closing connection.
				IdleConnTimeout: 20 * time.Second,
				WriteBufferSize: 32 << 10,
			},
		},
	}, nil
}

// ParseURL accepts an absolute http or https URL.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		// The text is not quoted: it may hold a password.
		return nil, errors.New("expected a URL that starts with http:// or https://")
	}
	return parsed, nil
}

// Request is one exchange with a server.
type Request struct {
	Method string
	URL    *url.URL
	// Header describes the body. Credentials holds the headers that must not
	// reach another origin.
	Header, Credentials http.Header
	Body                []byte
	// Secrets are the credentials that the body holds, if any.
	Secrets []string
	// Reason, if set, picks what an error is to quote from a failure's body.
	Reason func(body []byte) []byte
}

// Do returns the body of a successful answer. An error carries its outcome for
// transport.ResultOf, and is a StatusError if the server answered.
func (c *Client) Do(ctx context.Context, request Request) ([]byte, error) {
	body, err := c.follow(ctx, request)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", request.Method, Describe(request.URL), err)
	}
	return body, nil
}

func (c *Client) follow(ctx context.Context, request Request) ([]byte, error) {
	hop := request
	for range maxRedirects {
		response, err := c.exchange(ctx, hop)
		if err != nil {
			return nil, classifyNetwork(err)
		}
		body, err := io.ReadAll(io.LimitReader(response.Body, maxResponse))
		response.Body.Close()
		target, noLocation := response.Location()
		if response.StatusCode/100 != 3 || noLocation != nil {
			return body, cmp.Or(classifyAnswer(request, response, body), err)
		}
		if hop, err = c.redirect(hop, response.StatusCode, target); err != nil {
			return nil, transport.Fail(transport.Hold, err)
		}
	}
	return nil, transport.Fail(transport.Hold, errors.New("too many redirects"))
}

func (c *Client) exchange(ctx context.Context, request Request) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, request.Method, request.URL.String(), bytes.NewReader(request.Body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("User-Agent", "ol-agent/"+version.Version)
	for _, header := range []http.Header{request.Header, request.Credentials} {
		for name, values := range header {
			r.Header[name] = values
		}
	}
	// As in Python's requests, a user in the URL wins over a token.
	if password, hasUser := request.URL.User.Password(); hasUser {
		r.SetBasicAuth(request.URL.User.Username(), password)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	return c.HTTP.Do(r)
}

// redirect returns the request to make next, or why there is none.
func (c *Client) redirect(request Request, status int, target *url.URL) (Request, error) {
	from := request.URL
	refuse := func(reason string) (Request, error) {
		return request, fmt.Errorf("redirected (%d) to %s, %s: correct the URL", status, Describe(target), reason)
	}
	upgraded := from.Scheme == "http" && target.Scheme == "https" && from.Port() == "" && target.Port() == ""
	sameOrigin := strings.EqualFold(from.Host, target.Host) && (from.Scheme == target.Scheme || upgraded)
	switch {
	case request.Method == http.MethodPost && status != http.StatusTemporaryRedirect && status != http.StatusPermanentRedirect:
		// Following it with a GET, as is usual, would pass for a delivery.
		return refuse("which takes no body")
	case from.Scheme == "https" && target.Scheme != "https":
		return refuse("which is not encrypted")
	case sameOrigin:
		target.User = from.User
	case c.hasCertificate || len(request.Secrets) > 0:
		return refuse("which is not to see the credentials")
	default:
		request.Credentials = nil
	}
	request.URL = target
	return request, nil
}

// Close drops the idle connections.
func (c *Client) Close() error {
	c.HTTP.CloseIdleConnections()
	return nil
}

// Describe leaves out the parts of a URL that may hold credentials.
func Describe(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

func classifyNetwork(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // The wrapper quotes the whole URL.
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return transport.Fail(transport.Hold, fmt.Errorf("%w; name a private CA's file in the settings or in REQUESTS_CA_BUNDLE", err))
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return transport.Fail(transport.Hold, err)
	}
	return err
}
