package extractors

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

func init() {
	define("BigQueryInsertJobOperator", step{"runs the query, load, copy or extract job in `configuration`", runJob})
	define("BigQueryCheckOperator BigQueryValueCheckOperator BigQueryColumnCheckOperator BigQueryTableCheckOperator", runs(bigQuery, "sql"))
	define("BigQueryIntervalCheckOperator", runs(bigQuery, "sql1", "sql2"))
	define("BigQueryExecuteQueryOperator", queries(bigQuery, "sql"), exports(bigQueryTables("destination_dataset_table")))
	define("BigQueryCreateTableOperator BigQueryCreateEmptyTableOperator BigQueryUpdateTableOperator "+
		"BigQueryUpdateTableSchemaOperator BigQueryUpsertTableOperator", writes(managedTable))
	define("BigQueryDeleteTableOperator", deletes(bigQueryTables("deletion_dataset_table")))
	define("BigQueryToBigQueryOperator",
		reads(bigQueryTables("source_project_dataset_tables")), writes(bigQueryTables("destination_project_dataset_table")), sameColumns)
	define("BigQueryToGCSOperator", reads(bigQueryTables("source_project_dataset_table")), writes(extractedFiles), sameColumns)
	define("GCSToBigQueryOperator", reads(gcsFolders("bucket", "source_objects")), writes(bigQueryTables("destination_project_dataset_table")))
	for class, connField := range map[string]string{"MsSql": "mssql_conn_id", "MySql": "mysql_conn_id", "Postgres": "postgres_conn_id", "SqlBase": "conn_id"} {
		target := session{code(connField) + ", assuming no `database`", func(t *try) *naming.Database {
			t.assume("database")
			return on(connField).open(t)
		}}
		define("BigQueryTo"+class+"Operator", reads(exportedTable), writes(table(target, "", "target_table_name")))
	}
}

var bigQuery = session{"BigQuery", func(t *try) *naming.Database { return t.database(t.googleConnection("bigquery")) }}

func (t *try) bigQueryTable(field, project, dataset, table string) []lineage.Dataset {
	if dataset == "" || table == "" {
		t.fail(lineage.NotStored, field, "the field %s names no dataset or no table", field)
	}
	db := bigQuery.open(t)
	if t.failed {
		return nil
	}
	found, err := db.Stored(naming.TableRef{Database: project, Schema: dataset, Name: table})
	t.check(field, err)
	return []lineage.Dataset{found}
}

// A project's own name may hold a domain, with its dots and a colon.
var bigQueryName = regexp.MustCompile("^`?(?:(.+)[.:])?([^.:]+)\\.([^.:`]+)`?$")

func bigQueryTables(field string) side {
	return side{code(field), func(t *try) (found []lineage.Dataset) {
		for _, name := range t.texts(field) {
			parts := append(bigQueryName.FindStringSubmatch(name), "", "", "", "")
			found = append(found, t.bigQueryTable(field, parts[1], parts[2], parts[3])...)
		}
		return found
	}}
}

var exportedTable = side{"`dataset_id`, `table_id`", func(t *try) []lineage.Dataset {
	if t.optionalText("source_project_dataset_table") != "" {
		return bigQueryTables("source_project_dataset_table").find(t)
	}
	return t.bigQueryTable("table_id", "", t.name("dataset_id"), t.name("table_id"))
}}

var extractedFiles = side{code("destination_cloud_storage_uris"), func(t *try) []lineage.Dataset {
	return t.gcsURLs("destination_cloud_storage_uris", t.texts("destination_cloud_storage_uris"))
}}

var managedTable = side{"the table in `table_resource`, else `dataset_id`, `table_id`", func(t *try) []lineage.Dataset {
	var resource gjson.Result
	// A resource that was cut off is not missed if the other fields name the table.
	if t.Fields["table_resource"].Gap == "" || t.optionalText("table_id") == "" {
		resource = t.optional("table_resource")
	}
	reference := member(resource, "tableReference")
	part := func(key, field string) string {
		return cmp.Or(t.part("table_resource", member(reference, key)), t.optionalText(field))
	}
	found := t.bigQueryTable("table_id", part("projectId", "project_id"), part("datasetId", "dataset_id"), part("tableId", "table_id"))
	if len(found) == 1 && found[0].Schema == nil {
		for _, field := range resource.Get("schema.fields").Array() {
			found[0].Schema = append(found[0].Schema, lineage.Column{
				Name: field.Get("name").String(), Type: field.Get("type").String(), Description: field.Get("description").String(),
			})
		}
	}
	return found
}}

var capital = regexp.MustCompile(`[A-Z]`)

// member reads a key of an API resource, which Google also takes in snake case.
func member(resource gjson.Result, camelCase string) gjson.Result {
	if value := resource.Get(camelCase); value.Exists() || !resource.IsObject() {
		return value
	}
	return resource.Get(strings.ToLower(capital.ReplaceAllString(camelCase, "_$0")))
}

func runJob(t *try) {
	const field = "configuration"
	config := t.value(field)
	if config.Type == gjson.String {
		config = gjson.Parse(config.Str)
	}
	if t.failed || member(config, "dryRun").Bool() {
		return
	}
	// Each end is found apart, so that one that fails does not cost the other.
	tables := func(job gjson.Result, keys ...string) (found []lineage.Dataset) {
		t.failed = false
		for _, key := range keys {
			for _, table := range member(job, key).Array() {
				part := func(key string) string { return t.part(field, member(table, key)) }
				found = append(found, t.bigQueryTable(field, part("projectId"), part("datasetId"), part("tableId"))...)
			}
		}
		return found
	}
	target := func(job gjson.Result) []lineage.Dataset {
		found := tables(job, "destinationTable")
		if len(found) == 1 && strings.HasPrefix(member(job, "writeDisposition").Str, "WRITE_TRUNCATE") {
			found[0].Lifecycle = "OVERWRITE"
		}
		return found
	}
	files := func(job gjson.Result, keys ...string) []lineage.Dataset {
		t.failed = false
		var urls []string
		for _, key := range keys {
			for _, url := range member(job, key).Array() {
				urls = append(urls, t.part(field, url))
			}
		}
		return t.gcsURLs(field, urls)
	}

	if job := config.Get("query"); job.IsObject() {
		defaults := member(job, "defaultDataset")
		t.execute(session{open: func(t *try) *naming.Database {
			db := bigQuery.open(t)
			if db != nil {
				db.Use(t.part(field, member(defaults, "projectId")))
				db.UseSchema(t.part(field, member(defaults, "datasetId")))
			}
			return db
		}}, job.Get("query").Str, (*naming.Database).Query)
		t.write(t.withSelected(target(job)))
	} else if job := config.Get("load"); job.IsObject() {
		t.read(files(job, "sourceUris"))
		t.write(target(job))
	} else if job := config.Get("copy"); job.IsObject() {
		t.read(tables(job, "sourceTables", "sourceTable"))
		t.write(target(job))
		sameColumns.run(t)
	} else if job := config.Get("extract"); job.IsObject() {
		t.read(tables(job, "sourceTable"))
		t.write(files(job, "destinationUris", "destinationUri"))
		sameColumns.run(t)
	} else {
		t.fail(lineage.NotStored, field, "the field %s holds no query, load, copy or extract job", field)
	}
}
