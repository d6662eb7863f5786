package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"golang.org/x/sync/errgroup"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

const (
	bigQueryScope = "https://www.googleapis.com/auth/bigquery"
	// bigQueryCalls is how many tables are asked for at a time.
	bigQueryCalls = 8
	// tokenTimeout bounds a request for a token, which takes no caller's context.
	tokenTimeout = 5 * time.Second
)

// bigQuery asks for each table's resource, which, unlike a query of the
// information schema, is not billed.
type bigQuery struct {
	api
	noSearchPath
}

func openBigQuery(l logins) (reader, error) {
	b := &bigQuery{api: newAPI("https://bigquery.googleapis.com", nil)}
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Transport: b.client.Transport, Timeout: tokenTimeout})
	tokens, err := googleTokens(ctx, l.agent)
	if err != nil {
		return nil, fmt.Errorf("the credentials of connection %q: %w", l.agent.ID, err)
	}
	b.client.Transport = &oauth2.Transport{Source: tokens, Base: b.client.Transport}
	return b, nil
}

func googleTokens(ctx context.Context, login Login) (_ oauth2.TokenSource, err error) {
	var key []byte
	if fields, ok := login.value("keyfile_dict").(map[string]any); ok {
		key, err = json.Marshal(fields)
	} else if file := login.setting("key_path"); file != "" {
		key, err = os.ReadFile(file)
	} else if key = []byte(login.setting("keyfile_dict")); len(key) == 0 {
		return google.DefaultTokenSource(ctx, bigQueryScope)
	}
	if err != nil {
		return nil, err
	}
	config, err := google.JWTConfigFromJSON(key, bigQueryScope)
	if err != nil {
		return nil, err
	}
	return config.TokenSource(ctx), nil
}

func (b *bigQuery) columns(ctx context.Context, project string, tables []naming.TableRef) ([]column, error) {
	if project == "" {
		return nil, nil
	}
	found := make([][]column, len(tables))
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(bigQueryCalls)
	for i, table := range tables {
		calls.Go(func() error {
			var resource struct {
				Schema struct{ Fields []lineage.Column }
			}
			path := fmt.Sprintf("/bigquery/v2/projects/%s/datasets/%s/tables/%s?view=BASIC",
				url.PathEscape(project), url.PathEscape(table.Schema), url.PathEscape(table.Name))
			status, err := b.call(ctx, http.MethodGet, path, nil, &resource)
			// Access is granted by table, and a wildcard table is no resource.
			if status == http.StatusNotFound || status == http.StatusForbidden || status == http.StatusBadRequest {
				return nil
			}
			for _, field := range resource.Schema.Fields {
				found[i] = append(found[i], column{table.Schema, table.Name, field})
			}
			return err
		})
	}
	err := calls.Wait()
	return slices.Concat(found...), err
}
