package airflow

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// releases maps the head of Airflow's migrations to the first release that has it.
var releases = map[string]string{
	"22ed7efa9da2": "2.10.0",
	"5f2621c13b39": "2.10.3",
	"29ce7909c52b": "3.0.0",
	"fe199e1abd77": "3.0.3",
	"cc92b33c6709": "3.1.0",
	"509b94a1042d": "3.1.8",
	"1d6611b6ab7c": "3.2.0",
	"d2f4e1b3c5a7": "3.3.0",
	"b4f1a7d2c903": "3.4.0",
}

const tryColumns = "dag_id run_id task_id try_number max_tries state queued_dttm start_date end_date duration " +
	"updated_at hostname operator pool"

// schema is the shape of the tables at one revision. Queries branch on what is
// there rather than on a version number, so that an unknown revision works for
// as long as it can.
type schema struct {
	revision string
	columns  map[string][]string
	// versioned is Airflow 3: DAG versions, and assets under that name.
	versioned bool
	// regions is Airflow 3.4: every try stays in task_instance, and owns its
	// rendered fields and XComs.
	regions bool
}

func (s *schema) has(table, column string) bool { return slices.Contains(s.columns[table], column) }

// column spells the first of the names that the table has, or NULL.
func (s *schema) column(table, alias string, names ...string) string {
	for _, name := range names {
		if s.has(table, name) {
			return alias + "." + name
		}
	}
	return "NULL"
}

// assets respells a query or a table name for Airflow 2.
func (s *schema) assets(text string) string {
	if s.versioned {
		return text
	}
	return strings.ReplaceAll(text, "asset", "dataset")
}

func (s *schema) release() string {
	switch {
	case releases[s.revision] != "":
		return releases[s.revision]
	case s.regions:
		return "3.4.0"
	case s.versioned:
		return "3.0.0"
	}
	return "2.10.0"
}

// needs lists the tables that the agent reads, with the columns that it cannot do without.
func (s *schema) needs() [][2]string {
	needs := [][2]string{
		{"dag_run", "id dag_id run_id state run_type clear_number queued_at start_date end_date updated_at conf " +
			"data_interval_start data_interval_end log_template_id"},
		{"task_instance", tryColumns},
		{"serialized_dag", "dag_id dag_hash last_updated data data_compressed"},
		{"dag_code", "source_code last_updated"},
		{"dag_run_note", "dag_run_id content"},
		{"log", "id event dag_id run_id"},
		{"log_template", "id filename created_at"},
		{"task_reschedule", "start_date"},
		{s.assets("asset"), "id uri extra"},
		{s.assets("asset_event"), s.assets("id asset_id extra timestamp source_dag_id source_run_id source_task_id source_map_index")},
		{s.assets("asset_alias"), "id name"},
		{s.assets("asset_alias_asset"), s.assets("alias_id asset_id")},
		{s.assets("asset_alias_asset_event"), "alias_id event_id"},
		{s.assets("dagrun_asset_event"), "dag_run_id event_id"},
	}
	if s.versioned {
		needs = append(needs,
			[2]string{"dag_run", "logical_date run_after"},
			[2]string{"task_instance", "id dag_version_id"},
			[2]string{"dag_version", "id dag_id version_number bundle_name bundle_version"})
	} else {
		needs = append(needs, [2]string{"dag_run", "execution_date"})
	}
	if s.regions {
		return append(needs,
			[2]string{"task_instance", "region_index working_set"},
			[2]string{"dynamic_region", "id node_id parent_region_id parent_region_index forked_from_region_id resumes_from_index"},
			[2]string{"rtif_v2", "task_instance_id rendered_fields"},
			[2]string{"rtif_v1", "rendered_fields"},
			[2]string{"legacy_task_data_owner", "task_instance_id"},
			[2]string{"xcom_v2", "task_instance_id key value"})
	}
	return append(needs,
		[2]string{"task_instance", "map_index"},
		[2]string{"task_instance_history", tryColumns + " map_index"},
		[2]string{"rendered_task_instance_fields", "dag_id task_id run_id map_index rendered_fields"},
		[2]string{"xcom", "key value timestamp"})
}

// probe learns the schema, and checks every grant on the way.
func (d *Database) probe(ctx context.Context, revision string) (*schema, error) {
	s := &schema{revision: revision, columns: map[string][]string{}}
	read := func(table string) (err error) {
		if _, seen := s.columns[table]; seen {
			return nil
		}
		if s.columns[table], err = d.columnsOf(ctx, table); err == nil || classify(err) == noSuchTable {
			return nil
		}
		return d.explainAccess(ctx, table, err)
	}
	if err := read("task_instance"); err != nil {
		return nil, err
	}
	s.versioned, s.regions = s.has("task_instance", "dag_version_id"), s.has("task_instance", "region_id")
	for _, need := range s.needs() {
		if err := read(need[0]); err != nil {
			return nil, err
		}
	}
	for _, need := range s.needs() {
		for column := range strings.FieldsSeq(need[1]) {
			if !s.has(need[0], column) {
				return nil, &SetupError{
					Cause:  fmt.Sprintf("Airflow's schema at revision %s has no column %s.%s", revision, need[0], column),
					Remedy: "the agent reads Airflow 2.10 to 3.4: upgrade the one that is older",
				}
			}
		}
	}
	return s, nil
}

// explainAccess follows one denied table with all the others, of whichever
// Airflow this is, so that one GRANT is enough.
func (d *Database) explainAccess(ctx context.Context, table string, err error) error {
	if classify(err) != denied {
		return d.explain("read "+table, err)
	}
	tables := []string{"alembic_version"}
	for _, shape := range []schema{{versioned: true, regions: true}, {versioned: true}, {}} {
		for _, need := range shape.needs() {
			if !slices.Contains(tables, need[0]) {
				tables = append(tables, need[0])
			}
		}
	}
	all := len(tables)
	tables = slices.DeleteFunc(tables, func(table string) bool {
		_, err := d.columnsOf(ctx, table)
		return err == nil || classify(err) != denied
	})
	// No Airflow has them all: it is the schema that is closed.
	if len(tables) == all || len(tables) == 0 {
		return d.missingGrant()
	}
	return d.missingGrant(tables...)
}

func (d *Database) columnsOf(ctx context.Context, table string) ([]string, error) {
	// The comment keeps the driver from reusing the columns of an earlier revision.
	query := fmt.Sprintf("SELECT * FROM %s%s WHERE 1 = 0 /* %d */", d.prefix, table, d.probes.Add(1))
	rows, err := d.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	rows.Next()
	return columns, rows.Err()
}
