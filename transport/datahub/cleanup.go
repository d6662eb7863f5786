package datahub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Inventory returns the ids of the tasks of every DAG that Airflow has, by DAG
// id. It must fail rather than give a part.
type Inventory func(context.Context) (map[string][]string, error)

// Obsolete lists the flows and jobs of this cluster and instance whose DAG or
// task is gone. It takes a sender that CanRead.
func (s *Sender) Obsolete(ctx context.Context, options *Options, inventory Inventory) ([]string, error) {
	// DataHub is read first, so that a DAG added meanwhile is not taken for gone.
	listed, err := s.server().search(ctx)
	if err != nil {
		return nil, fmt.Errorf("list DataHub's flows and jobs: %w", err)
	}
	dags, err := inventory(ctx)
	if err != nil {
		return nil, err
	}
	if delete(dags, CleanupDAG); len(dags) == 0 {
		return nil, errors.New("there are no DAGs in Airflow, which looks like a fault")
	}
	alive := map[string]bool{}
	for dagID, taskIDs := range dags {
		alive[options.flowURN(dagID)] = true
		for _, taskID := range taskIDs {
			alive[options.jobURN(dagID, taskID)] = true
		}
	}
	gone := slices.DeleteFunc(listed, func(urn string) bool {
		dagID, ours := options.dagOf(flowOf(urn))
		return alive[urn] || !ours || dagID == CleanupDAG || !allows(options.AllowsDAG, dagID)
	})
	return s.server().ofInstance(ctx, options.instanceURN(), distinct(gone))
}

// flowOf returns a job's flow, or the flow itself.
func flowOf(urn string) string {
	inner, _ := strings.CutPrefix(urn, jobPrefix)
	return inner[:strings.IndexByte(inner, ')')+1]
}

func (o *Options) dagOf(flowURN string) (string, bool) {
	rest, prefixed := strings.CutPrefix(flowURN, flowPrefix+escape(o.flowID("")))
	dagID, inCluster := strings.CutSuffix(rest, ","+escape(o.Cluster)+")")
	return dagID, prefixed && inCluster
}

// ofInstance keeps the entities of one platform instance, or of none. A URN
// cannot tell: the DAG a.b has the same one as the DAG b of the instance a.
func (s *server) ofInstance(ctx context.Context, instance string, urns []string) ([]string, error) {
	var flows, jobs []string
	for _, urn := range urns {
		if flows = append(flows, flowOf(urn)); urn != flowOf(urn) {
			jobs = append(jobs, urn)
		}
	}
	ofFlows, err := s.aspects(ctx, "dataFlow", "dataPlatformInstance", distinct(flows))
	if err != nil {
		return nil, err
	}
	ofJobs, err := s.aspects(ctx, "dataJob", "dataPlatformInstance", jobs)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(urns, func(urn string) bool {
		return cmp.Or(ofJobs[urn].Get("instance").Str, ofFlows[flowOf(urn)].Get("instance").Str) != instance
	}), nil
}

const searchQuery = `query airflowEntities($orFilters: [AndFilterInput!], $scrollId: String) {
  scrollAcrossEntities(input: {query: "*", count: 2000, types: [DATA_FLOW, DATA_JOB], orFilters: $orFilters, scrollId: $scrollId,
    searchFlags: {skipHighlighting: true, skipAggregates: true, skipCache: true}}) { nextScrollId searchResults { entity { urn } } }
}`

// search lists Airflow's flows and jobs. The server leaves out the soft-deleted.
func (s *server) search(ctx context.Context) (urns []string, err error) {
	variables := object{"orFilters": []object{{"and": []object{{"field": "platform.keyword", "condition": "EQUAL", "values": []string{airflowPlatform}}}}}}
	for {
		var answer struct {
			Errors []struct{ Message string }
			Data   struct {
				ScrollAcrossEntities *struct {
					NextScrollID  string
					SearchResults []struct{ Entity struct{ URN string } }
				}
			}
		}
		if err := s.ask(ctx, "/api/graphql", object{"query": searchQuery, "variables": variables}, &answer); err != nil {
			return nil, err
		}
		page := answer.Data.ScrollAcrossEntities
		if page == nil || len(answer.Errors) > 0 {
			return nil, fmt.Errorf("the query failed: %.300v", answer.Errors)
		}
		for _, result := range page.SearchResults {
			urns = append(urns, result.Entity.URN)
		}
		if page.NextScrollID == "" || len(page.SearchResults) == 0 {
			return urns, nil
		}
		variables["scrollId"] = page.NextScrollID
	}
}

// SoftDelete hides entities until a later run of their DAG brings them back.
func (s *Sender) SoftDelete(ctx context.Context, urns []string, now time.Time) error {
	out := proposals{observed: now.UnixMilli()}
	for _, urn := range urns {
		out.setRemoved(urn, true)
	}
	for _, result := range s.Send(ctx, out.messages) {
		out.err = cmp.Or(out.err, result.Err)
	}
	return out.err
}
