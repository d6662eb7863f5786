package rest

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/ol-agent/ol-agent/airflow"
)

// session holds the credentials that all requests share.
type session struct {
	mutex   sync.Mutex
	current *credentials
}

type credentials struct {
	header http.Header
	// release is the one that they were made for, or empty before it is known.
	release release
}

// credentials returns the present ones, or new ones if those are the stale ones.
// Requests that are refused together so cause one login.
func (c *client) credentials(ctx context.Context, known release, stale *credentials) (*credentials, error) {
	c.session.mutex.Lock()
	defer c.session.mutex.Unlock()
	current := c.session.current
	if current != nil && current != stale && (c.options.User == "" || known == "" || current.release == known) {
		return current, nil
	}
	header := http.Header{}
	if c.options.Headers != nil {
		output, err := c.options.Headers(ctx)
		if err == nil {
			header, err = parseHeaders(output, c.options.Secret)
		}
		if err != nil {
			return nil, fmt.Errorf("[ol_agent] api_headers_command: %w", err)
		}
	}
	scheme, proof := "Bearer ", c.options.Token
	switch {
	case c.options.User == "" || known == "":
	case known.airflow2():
		scheme, proof = "Basic ", base64.StdEncoding.EncodeToString([]byte(c.options.User+":"+c.options.Password))
	default:
		var err error
		if proof, err = c.logIn(ctx, header); err != nil {
			return nil, err
		}
	}
	if proof != "" {
		c.options.Secret(proof)
		header.Set("Authorization", scheme+proof)
	}
	c.session.current = &credentials{header: header, release: known}
	return c.session.current, nil
}

func (c *client) logIn(ctx context.Context, header http.Header) (token string, err error) {
	header = header.Clone()
	header.Set("Content-Type", jsonType)
	login, _ := json.Marshal(map[string]string{"username": c.options.User, "password": c.options.Password}) // Strings always encode.
	response, err := c.send(ctx, http.MethodPost, "/auth/token", header, login)
	if err != nil {
		return "", err
	}
	got, err := c.read(response)
	switch token = got.Get("access_token").Str; {
	case err != nil || token != "":
		return token, err
	case got.status >= http.StatusInternalServerError || got.status == http.StatusTooManyRequests:
		return "", fmt.Errorf("log in to %s: status %d", c.base, got.status)
	}
	return "", &airflow.SetupError{
		Cause:  fmt.Sprintf("%s refuses the login of %q (status %d)", c.base, c.options.User, got.status),
		Remedy: "check [ol_agent] api_user and api_password",
	}
}

// parseHeaders reads lines of "Name: value". Its errors quote nothing, since any
// line may be a secret.
func parseHeaders(output string, secret func(...string)) (http.Header, error) {
	header := http.Header{}
	for i, line := range strings.Split(strings.TrimPrefix(output, "\ufeff"), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimSpace(value)
		if value == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("line %d of its output is not of the form 'Name: value'", i+1)
		}
		header.Add(name, value)
		secret(value[strings.LastIndexByte(value, ' ')+1:])
	}
	if len(header) == 0 {
		return nil, errors.New("it printed no header")
	}
	return header, nil
}
