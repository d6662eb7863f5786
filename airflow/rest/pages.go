package rest

import (
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
)

const (
	// pageSize is Airflow's default maximum. A server may give less.
	pageSize = 100
	// maxRequests is how many requests may be under way at once.
	maxRequests = 4
)

// page reads part of a collection, whose items are under field.
func (c *client) page(ctx context.Context, path, field string, query url.Values, offset, limit int) ([]gjson.Result, answer, error) {
	paged := url.Values{"offset": {strconv.Itoa(offset)}, "limit": {strconv.Itoa(limit)}}
	maps.Copy(paged, query)
	got, err := c.get(ctx, path, paged)
	return got.Get(field).Array(), got, err
}

// collection is every page of a list.
type collection struct {
	items []gjson.Result
	// total is the server's count at the last page, and at its clock at the first.
	total int
	at    time.Time
}

func (c *client) all(ctx context.Context, path, field string, query url.Values) (collection, error) {
	var whole collection
	for {
		items, got, err := c.page(ctx, path, field, query, len(whole.items), pageSize)
		if len(whole.items) == 0 {
			whole.at = got.at
		}
		whole.items, whole.total = append(whole.items, items...), int(got.Get("total_entries").Int())
		if err != nil || len(items) == 0 || len(whole.items) >= whole.total {
			return whole, err
		}
	}
}

// inParallel calls do for each index below count, and stops at the first error.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxRequests)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	interrupted := ctx.Err()
	if err := group.Wait(); err != nil {
		return err
	}
	return interrupted
}

// pathOf joins segments, any of which may be a user's text.
func pathOf(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

func stamp(at time.Time) []string { return []string{at.UTC().Format("2006-01-02T15:04:05.000000Z")} }

func timeOf(value gjson.Result) time.Time {
	if value.Str == "" {
		return time.Time{}
	}
	return value.Time().UTC()
}

// text copies a string out of its page, which would otherwise stay in memory.
func text(value gjson.Result) string { return strings.Clone(value.Str) }

func document(value gjson.Result) []byte {
	if !value.IsObject() {
		return nil
	}
	return []byte(value.Raw)
}
