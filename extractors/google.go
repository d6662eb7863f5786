package extractors

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

func init() {
	define("GCSToGCSOperator", reads(gcsSources), writes(gcsCopies))
	define("GCSDeleteObjectsOperator", deletes(gcsDeleted))
	define("GCSFileTransformOperator", reads(object("gs", "source_bucket", "source_object")), writes(gcsTransformed))
	define("GCSTimeSpanFileTransformOperator",
		reads(timeSpan("source_bucket", "source_prefix")), writes(timeSpan("destination_bucket", "destination_prefix")))
	define("GCSToLocalFilesystemOperator", reads(object("gs", "bucket", "object_name")), writes(localFiles("filename")))
	define("LocalFilesystemToGCSOperator", reads(uploadSources), writes(uploadTarget))
	define("GCSToSFTPOperator", reads(gcsFolders("source_bucket", "source_object")), writes(sftpTarget))
	define("SFTPToGCSOperator", reads(sftpSource), writes(sftpCopy))
	define("S3ToGCSOperator", reads(s3Prefix), writes(s3Copy))
	define("CloudDataTransferServiceS3ToGCSOperator",
		reads(transferFolder("s3", "s3_bucket", "s3_path")), writes(transferFolder("gs", "gcs_bucket", "gcs_path")))
	for class, connField := range map[string]string{
		"MSSQL": "mssql_conn_id", "MySQL": "mysql_conn_id", "Oracle": "oracle_conn_id",
		"Postgres": "postgres_conn_id", "Presto": "presto_conn_id", "Trino": "trino_conn_id",
	} {
		define(class+"ToGCSOperator", queries(plain(connField), "sql"), exports(gcsExport))
	}

	define("CloudSQLExecuteQueryOperator", runs(plain("gcp_cloudsql_conn_id"), "sql"))
	define("SpannerQueryDatabaseInstanceOperator", runs(spanner, "query"))
	define("PubSubPublishMessageOperator", writes(pubsub("topic")))
	// Google's provider has the subscription as an output, although it is read.
	define("PubSubPullOperator", writes(pubsub("subscription")))
	define("PubSubCreateSubscriptionOperator", reads(pubsub("topic")), writes(pubsub("subscription")))
	define("CloudDataFusionStartPipelineOperator", unavailable("their names hold the project, the location and the run's id, which Airflow does not store"))
	define("BigQueryDataTransferServiceStartTransferRunsOperator", unavailable("only the transfer service has the transfer's source and target"))
}

func (t *try) googleConnection(connType string) lineage.Connection {
	conn := t.cloudConnection("gcp_conn_id", "google_cloud_default", connType)
	return naming.WithExtra(conn, map[string]string{"project": t.optionalText("project_id")})
}

var spanner = session{"`database_id` of `instance_id`", func(t *try) *naming.Database {
	return t.database(naming.WithExtra(t.googleConnection("spanner"), map[string]string{
		"project_id": t.optionalText("project_id"), "instance_id": t.name("instance_id"), "database_id": t.name("database_id"),
	}))
}}

// pubsub is the topic or the subscription in the field of that name.
func pubsub(kind string) side {
	return side{code(kind), func(t *try) []lineage.Dataset {
		conn := t.googleConnection("")
		project := cmp.Or(t.optionalText(kind+"_project_id"), naming.Project(conn))
		if project == "" {
			t.fail(lineage.UnknownConnection, conn.ID, "the %s has no project: set `project` in the extra of connection %q", kind, conn.ID)
		}
		return datasets(lineage.DatasetID{Namespace: "pubsub", Name: kind + ":" + project + ":" + t.name(kind)})
	}}
}

func folders(bucket string, patterns ...string) []lineage.Dataset {
	found := make([]lineage.Dataset, len(patterns))
	for i, pattern := range patterns {
		found[i].DatasetID = naming.Object("gs", bucket, naming.Folder(pattern))
	}
	return found
}

// gcsFolders is the objects or patterns in the first of the fields that is set.
func gcsFolders(bucketField string, patternFields ...string) side {
	return side{code(patternFields...) + " in " + code(bucketField), func(t *try) []lineage.Dataset {
		return folders(t.bucket(bucketField), t.texts(t.firstSet(patternFields...))...)
	}}
}

// gcsURLs returns the datasets of those URLs that are in Cloud Storage.
func (t *try) gcsURLs(field string, urls []string) (found []lineage.Dataset) {
	for _, url := range slices.Sorted(slices.Values(urls)) {
		if scheme, bucket, pattern := naming.SplitURL(url); scheme == "gs" && bucket != "" {
			found = append(found, folders(bucket, strings.TrimLeft(pattern, "/"))...)
		} else {
			t.fail(lineage.NotStored, field, "the field %s names something outside Cloud Storage", field)
		}
	}
	return found
}

var gcsSources = gcsFolders("source_bucket", "source_object", "source_objects")

var gcsCopies = side{"`destination_object` in `destination_bucket`", func(t *try) []lineage.Dataset {
	bucket := t.bucket(t.firstSet("destination_bucket", "source_bucket"))
	if targets := t.texts("destination_object"); len(targets) > 0 {
		return folders(bucket, targets...)
	}
	return folders(bucket, t.texts(t.firstSet("source_object", "source_objects"))...)
}}

var gcsDeleted = side{"`objects` or `prefix` in `bucket_name`", func(t *try) (found []lineage.Dataset) {
	bucket := t.bucket("bucket_name")
	for _, key := range t.texts("objects") {
		found = append(found, lineage.Dataset{DatasetID: naming.Object("gs", bucket, key)})
	}
	return append(found, folders(bucket, t.texts("prefix")...)...)
}}

var gcsTransformed = side{"`destination_object` in `destination_bucket`", func(t *try) []lineage.Dataset {
	bucket, key := t.firstSet("destination_bucket", "source_bucket"), t.firstSet("destination_object", "source_object")
	return object("gs", bucket, key).find(t)
}}

func timeSpan(bucketField, prefixField string) side {
	return side{code(prefixField) + " in " + code(bucketField) + ", unless its folder holds a date pattern", func(t *try) []lineage.Dataset {
		found := folders(t.bucket(bucketField), t.text(prefixField))
		if strings.Contains(found[0].Name, "%") {
			t.fail(lineage.NotRendered, prefixField, "the operator fills in the date pattern of %s only while it runs", prefixField)
		}
		return found
	}}
}

var gcsExport = side{"`filename` in `bucket`", func(t *try) []lineage.Dataset {
	// The braces stand for the number of each file.
	prefix, _, _ := strings.Cut(t.name("filename"), "{}")
	return folders(t.bucket("bucket"), prefix)
}}

// rootedFolder is naming.Folder for a file system, where the root matters.
func rootedFolder(pattern string) string {
	if folder := naming.Folder(pattern); !path.IsAbs(pattern) || folder == "/" {
		return folder
	}
	return "/" + naming.Folder(pattern)
}

var uploadSources = side{"the local `src`", func(t *try) []lineage.Dataset {
	if t.value("src").IsArray() {
		return localFiles("src").find(t)
	}
	source := t.name("src")
	if !path.IsAbs(source) {
		t.fail(lineage.NotStored, "src", "src is relative to a working directory that Airflow does not store")
	}
	return datasets(naming.LocalFile(rootedFolder(path.Clean(source))))
}}

var uploadTarget = side{"`dst` in `bucket`", func(t *try) []lineage.Dataset {
	bucket, target := t.bucket("bucket"), t.text("dst")
	if strings.HasSuffix(target, "/") {
		return folders(bucket, target)
	}
	return datasets(naming.Object("gs", bucket, target))
}}

var sftpTarget = side{"`destination_path` on `sftp_conn_id`, assuming `keep_directory_structure`", func(t *try) []lineage.Dataset {
	source, target := t.name("source_object"), t.name("destination_path")
	if t.flag("keep_directory_structure", true) {
		target = path.Join(target, naming.Folder(source))
	} else if !strings.Contains(source, "*") {
		target = path.Join(target, path.Base(source))
	}
	return datasets(naming.Object("file", t.server(t.connection("sftp_conn_id"), sshPort), path.Clean(target)))
}}

var sftpSource = side{"`source_path` on `sftp_conn_id`", func(t *try) []lineage.Dataset {
	return datasets(naming.Object("file", t.server(t.connection("sftp_conn_id"), sshPort), rootedFolder(t.name("source_path"))))
}}

var sftpCopy = side{"`destination_path` in `destination_bucket`", func(t *try) []lineage.Dataset {
	bucket := t.bucket("destination_bucket")
	source, target := t.name("source_path"), t.text("destination_path")
	if target == "" && !strings.Contains(source, "*") {
		return datasets(naming.Object("gs", bucket, path.Base(source)))
	}
	return folders(bucket, target)
}}

var s3Prefix = side{"`prefix` in `bucket`", func(t *try) []lineage.Dataset {
	return datasets(naming.Object("s3", t.bucket("bucket"), strings.Trim(t.text("prefix"), "/")))
}}

var s3Copy = side{"`prefix` under `dest_gcs`, assuming no `apply_gcs_prefix`", func(t *try) []lineage.Dataset {
	url := t.name("dest_gcs")
	if prefix := t.text("prefix"); prefix != "" && !t.flag("apply_gcs_prefix", false) {
		url = strings.TrimSuffix(url, "/") + "/" + prefix
	}
	return t.gcsURLs("dest_gcs", []string{url})
}}

// transferFolder ends in a slash, as Google's provider has it here alone.
func transferFolder(scheme, bucketField, pathField string) side {
	return side{code(pathField) + " in " + code(bucketField), func(t *try) []lineage.Dataset {
		return datasets(naming.Object(scheme, t.bucket(bucketField), strings.TrimSuffix(t.text(pathField), "/")+"/"))
	}}
}
