package extractors

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

func init() {
	stored := s3Object("s3_bucket", "s3_key")
	define("S3CopyObjectOperator", reads(s3Object("source_bucket_name", "source_bucket_key")), writes(s3Object("dest_bucket_name", "dest_bucket_key")))
	define("S3CopyPrefixOperator", reads(s3Object("source_bucket_name", "source_bucket_prefix")), writes(s3Object("dest_bucket_name", "dest_bucket_prefix")))
	define("S3CreateObjectOperator HttpToS3Operator", writes(stored))
	define("S3ReadObjectOperator", reads(stored))
	define("S3DeleteObjectsOperator", deletes(s3Keys))
	define("S3FileTransformOperator", reads(s3URL("source_s3_key")), writes(s3URL("dest_s3_key")))
	define("GCSToS3Operator", reads(object("gs", "gcs_bucket", "prefix")), writes(s3URL("dest_s3_key")))
	define("LocalFilesystemToS3Operator", reads(localFiles("filename")), writes(s3Object("dest_bucket", "dest_key")))
	define("SFTPToS3Operator", reads(remoteFile("sftp_conn_id", sshPort, "sftp_path")), writes(stored))
	define("S3ToSFTPOperator", reads(stored), writes(remoteFile("sftp_conn_id", sshPort, "sftp_path")))
	define("FTPToS3Operator", reads(remoteFile("ftp_conn_id", ftpPort, "ftp_path")), writes(stored))
	define("S3ToFTPOperator", reads(stored), writes(remoteFile("ftp_conn_id", ftpPort, "ftp_path")))
	define("SqlToS3Operator", queries(plain("sql_conn_id"), "query"), exports(stored))
	define("S3ToSqlOperator", reads(stored), writes(table(plain("sql_conn_id"), "schema", "table")))
	define("S3ToMySqlOperator", reads(s3URL("s3_source_key")), writes(table(plain("mysql_conn_id"), "", "mysql_table")))

	define("AthenaOperator", runs(athena, "query"), writes(athenaResults))
	define("RedshiftDataOperator", runs(redshiftData, "sql"))
	define("S3ToRedshiftOperator", reads(stored), writes(redshiftTarget))
	define("RedshiftToS3Operator", unloads, exports(unloaded), step{run: func(t *try) {
		if t.found.SQL == "" {
			sameColumns.run(t)
		}
	}})

	define("SageMakerProcessingOperator",
		reads(configured("ProcessingInputs.#.S3Input.S3Uri")), writes(configured("ProcessingOutputConfig.Outputs.#.S3Output.S3Uri")))
	define("SageMakerTrainingOperator", reads(configured("InputDataConfig.#.DataSource.S3DataSource.S3Uri")), writes(trainedModel))
	define("SageMakerTransformOperator",
		reads(configured("TransformInput.DataSource.S3DataSource.S3Uri")), writes(configured("TransformOutput.S3OutputPath")))
}

func (t *try) s3(field, url string) lineage.DatasetID {
	bucket, key, err := naming.SplitS3(url)
	t.check(field, err)
	return naming.Object("s3", bucket, key)
}

func s3URL(field string) side {
	return side{code(field), func(t *try) []lineage.Dataset { return datasets(t.s3(field, t.name(field))) }}
}

// s3Object is a key in a bucket or, with no bucket, a whole URL.
func s3Object(bucketField, keyField string) side {
	inBucket := object("s3", bucketField, keyField)
	return side{inBucket.doc, func(t *try) []lineage.Dataset {
		if t.text(bucketField) == "" || strings.HasPrefix(t.text(keyField), "s3://") {
			return s3URL(keyField).find(t)
		}
		return inBucket.find(t)
	}}
}

var s3Keys = side{"`keys` in `bucket`; only S3 knows the keys under a `prefix`", func(t *try) (found []lineage.Dataset) {
	bucket := t.bucket("bucket")
	for _, key := range t.texts("keys") {
		found = append(found, lineage.Dataset{DatasetID: naming.Object("s3", bucket, key)})
	}
	if t.value("keys").Type == gjson.Null {
		t.fail(lineage.NotStored, "keys", "only S3 knows which keys matched the prefix or the dates")
	}
	return found
}}

// awsConnection is the operator's AWS connection, with its own region on top.
func (t *try) awsConnection(connType string) lineage.Connection {
	conn := t.cloudConnection("aws_conn_id", "aws_default", connType)
	region := cmp.Or(t.optionalText("region_name"), conn.Extra["region_name"])
	return lineage.Connection{ID: conn.ID, Type: connType, Extra: map[string]string{"region_name": region, "aws_conn_id": conn.ID}}
}

var athena = session{"Athena, in the region of `region_name` or `aws_conn_id`", func(t *try) *naming.Database {
	return t.database(t.awsConnection("athena"))
}}.within("catalog", "database")

// athenaResults keeps the leading slash, as Amazon's provider does here alone.
var athenaResults = side{code("output_location"), func(t *try) []lineage.Dataset {
	scheme, bucket, path := naming.SplitURL(t.text("output_location"))
	if bucket == "" {
		return nil
	}
	return datasets(naming.Object(scheme, bucket, path))
}}

// dataAPI is a cluster or a workgroup that is reached through the Data API.
func (t *try) dataAPI(conn lineage.Connection, argument func(string) string) *naming.Database {
	cluster := cmp.Or(argument("cluster_identifier"), argument("workgroup_name"))
	if cluster == "" {
		t.fail(lineage.NotStored, "cluster_identifier", "the task names neither a cluster nor a workgroup")
	}
	return t.database(naming.WithExtra(conn, map[string]string{"iam": "true", "cluster_identifier": cluster, "database": argument("database")}))
}

var redshiftData = session{"`cluster_identifier` or `workgroup_name`", func(t *try) *naming.Database {
	return t.dataAPI(t.awsConnection("redshift"), t.optionalText)
}}

var redshift = session{code("redshift_conn_id"), func(t *try) *naming.Database {
	const field = "redshift_data_api_kwargs"
	if arguments := t.optional(field); len(arguments.Map()) > 0 {
		conn := t.cloudConnection("redshift_conn_id", "redshift_default", "redshift")
		conn.Host, conn.Port = "", int(arguments.Get("port").Int())
		return t.dataAPI(conn, func(name string) string { return t.part(field, arguments.Get(name)) })
	}
	// The operator uses Redshift's hook, whatever the connection's type.
	conn := t.connection("redshift_conn_id")
	conn.Type = "redshift"
	return t.database(conn)
}}

var redshiftTable = table(redshift, "schema", "table")

var redshiftTarget = side{redshiftTable.doc, func(t *try) []lineage.Dataset {
	found := redshiftTable.find(t)
	if len(found) == 1 && t.optionalText("method") == "REPLACE" {
		found[0].Lifecycle = "OVERWRITE"
	}
	return found
}}

var unloads = step{"queries `select_query`, else reads " + redshiftTable.doc, func(t *try) {
	query := t.optional("select_query").Str
	// Older versions fill the field with a query of the whole table.
	if query == "" || query == fmt.Sprintf("SELECT * FROM %s.%s", t.optionalText("schema"), t.optionalText("table")) {
		t.read(redshiftTable.find(t))
		return
	}
	t.execute(redshift.within("", "schema"), query, (*naming.Database).Query)
}}

var unloaded = side{"`s3_key` in `s3_bucket`, assuming `table_as_file_name`", func(t *try) []lineage.Dataset {
	key := t.name("s3_key")
	// Older versions add the table's name before the field is stored.
	if table := t.text("table"); table != "" && !strings.HasSuffix(key, "/"+table+"_") && t.flag("table_as_file_name", true) {
		key += "/" + table + "_"
	}
	return datasets(naming.Object("s3", t.bucket("s3_bucket"), key))
}}

// configured is the S3 URLs at a path of a SageMaker job's configuration.
func configured(path string) side {
	section, _, _ := strings.Cut(path, ".")
	return side{code(section) + " of `config`", func(t *try) (found []lineage.Dataset) {
		config := t.value("config")
		// A transform job that also creates its model has a section for each.
		if nested := config.Get("Transform"); nested.IsObject() {
			config = nested
		}
		for _, url := range config.Get(path).Array() {
			found = append(found, lineage.Dataset{DatasetID: t.s3("config", t.needed("config", url))})
		}
		return found
	}}
}

var trainedModel = side{"the model under `OutputDataConfig`, assuming that the job kept its name", func(t *try) []lineage.Dataset {
	config := t.value("config")
	folder := strings.TrimRight(t.needed("config", config.Get("OutputDataConfig.S3OutputPath")), "/")
	t.note("the training job is taken to have kept its name, which Airflow changes if it is in use")
	return datasets(t.s3("config", folder+"/"+t.needed("config", config.Get("TrainingJobName"))+"/output/model.tar.gz"))
}}
