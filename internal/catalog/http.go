package catalog

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/tidwall/gjson"
)

const (
	maxResponse = 64 << 20
	// pollPause lies between two requests for a result that is not ready.
	pollPause = 100 * time.Millisecond
)

// api is a warehouse that speaks JSON over HTTP.
type api struct {
	client *http.Client
	base   string
	header http.Header
}

func newAPI(base string, config *tls.Config) api {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: idleLogin}
	// A redirect could take the login to a host that no connection names.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return api{&http.Client{Transport: transport, CheckRedirect: stay}, base, http.Header{"User-Agent": {clientName}, "Accept": {"application/json"}}}
}

// call decodes the answer to a request. It repeats one that met a busy server
// until ctx ends, and returns the status also with an error.
func (a *api) call(ctx context.Context, method, path string, body []byte, into any) (int, error) {
	for {
		request, err := http.NewRequestWithContext(ctx, method, a.base+path, bytes.NewReader(body))
		if err != nil {
			return 0, err
		}
		request.Header = a.header.Clone()
		response, err := a.client.Do(request)
		if err != nil {
			return 0, err
		}
		answer, err := io.ReadAll(io.LimitReader(response.Body, maxResponse))
		response.Body.Close()
		switch status := response.StatusCode; {
		case err != nil:
			return status, err
		case status == http.StatusOK, status == http.StatusAccepted:
			return status, json.Unmarshal(answer, into)
		case status != http.StatusTooManyRequests && status < http.StatusBadGateway, pause(ctx) != nil:
			reason := gjson.GetManyBytes(answer, "message", "error.message")
			return status, fmt.Errorf("%s %.300s", response.Status, reason[0].Str+reason[1].Str)
		}
	}
}

func (a *api) close() { a.client.CloseIdleConnections() }

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(pollPause):
		return nil
	}
}

// readAuthorities returns nil, which stands for the system's, for no file.
func readAuthorities(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate", file)
	}
	return authorities, nil
}
