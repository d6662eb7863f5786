package httpclient

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"

	"github.com/ol-agent/ol-agent/transport"
)

// StatusError is an answer other than success.
type StatusError struct {
	Code int
	// Excerpt is the start of the answer's body.
	Excerpt string
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", e.Code, http.StatusText(e.Code), e.Excerpt), ": ")
}

// Status returns the status code behind err, or 0 if no server answered.
func Status(err error) int {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Code
	}
	return 0
}

func classifyAnswer(request Request, response *http.Response, body []byte) error {
	code := response.StatusCode
	if code/100 == 2 {
		if start := bytes.ToLower(bytes.TrimSpace(body[:min(len(body), 64)])); bytes.HasPrefix(start, []byte("<!doctype html")) {
			return transport.Fail(transport.Hold, errors.New("answered with a web page, as a login screen does: check the URL and the credentials"))
		}
		return nil
	}
	if request.Reason != nil {
		body = request.Reason(body)
	}
	return &transport.Failure{
		Outcome:    OutcomeOf(code),
		Err:        &StatusError{Code: code, Excerpt: transport.Excerpt(body, request.secrets()...)},
		RetryAfter: retryAfter(response.Header.Get("Retry-After")),
	}
}

// OutcomeOf classifies a status code other than success.
func OutcomeOf(code int) transport.Outcome {
	switch code {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return transport.Retry
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusProxyAuthRequired:
		return transport.Hold
	}
	switch code / 100 {
	case 4:
		return transport.Reject
	case 5:
		return transport.Retry
	}
	return transport.Hold
}

// ClassifyOAuth gives an outcome to an error of the oauth2 package, which says
// nothing against a message.
func ClassifyOAuth(err error, secrets ...string) error {
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return classifyNetwork(err)
	}
	status := &StatusError{Code: refusal.Response.StatusCode, Excerpt: transport.Excerpt(refusal.Body, secrets...)}
	return transport.Blameless(transport.Fail(OutcomeOf(status.Code), status))
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(0, time.Until(date))
	}
	return 0
}

// secrets lists what a server might echo and an error must not repeat.
func (r Request) secrets() []string {
	secrets := slices.Clone(r.Secrets)
	for _, values := range r.Credentials {
		for _, value := range values {
			secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
		}
	}
	if password, ok := r.URL.User.Password(); ok {
		secrets = append(secrets, password, BasicToken(r.URL.User.Username(), password))
	}
	for _, values := range r.URL.Query() {
		secrets = append(secrets, values...)
	}
	for _, secret := range secrets {
		secrets = append(secrets, url.QueryEscape(secret))
	}
	return secrets
}

// BasicToken is what follows "Basic " in an Authorization header.
func BasicToken(user, password string) string {
	return base64.StdEncoding.EncodeToString([]byte(user + ":" + password))
}

// Headers reads an object of header names and values.
func Headers(s *transport.Settings, key string) http.Header {
	header := http.Header{}
	for name, value := range s.StringMap(key) {
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			s.Failf(key, "%q is not a valid header", name)
		}
		header.Set(name, value)
	}
	return header
}
