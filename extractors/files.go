package extractors

import (
	"cmp"
	"path"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
	"github.com/ol-agent/ol-agent/naming"
)

const (
	ftpPort = 21
	sshPort = 22
)

func init() {
	define("FileTransferOperator", reads(storagePath("src")), writes(storagePath("dst")))
	define("SFTPOperator", transmits("ssh_conn_id", sshPort))
	define("FTPFileTransmitOperator FTPSFileTransmitOperator", transmits("ftp_conn_id", ftpPort))

	define("AzureBlobStorageToGCSOperator", reads(blob("blob_name")), writes(object("gs", "bucket_name", "object_name")))
	define("GCSToAzureBlobStorageOperator", reads(object("gs", "gcs_bucket", "prefix")), writes(blob("blob_prefix")))
	define("AzureBlobStorageToS3Operator", reads(blob("prefix")), writes(s3URL("dest_s3_key")))
	define("S3ToAzureBlobStorageOperator", reads(object("s3", "s3_bucket", "s3_key", "s3_prefix")), writes(blob("blob_name", "blob_prefix")))
	define("LocalFilesystemToWasbOperator", reads(localFiles("file_path")), writes(blob("blob_name")))
}

// object is the first of the keys that is set, in a bucket.
func object(scheme, bucketField string, keyFields ...string) side {
	return side{code(keyFields...) + " in " + code(bucketField), func(t *try) []lineage.Dataset {
		return datasets(naming.Object(scheme, t.bucket(bucketField), t.text(t.firstSet(keyFields...))))
	}}
}

// blob is object for Azure.
func blob(keyFields ...string) side {
	return side{code(keyFields...) + " in `container_name`", func(t *try) []lineage.Dataset {
		conn := t.connection("wasb_conn_id")
		account, err := naming.StorageAccount(conn)
		if err != nil {
			t.fail(lineage.UnknownConnection, conn.ID, "%v", err)
		}
		return datasets(naming.Object("wasbs", t.name("container_name")+"@"+account, t.text(t.firstSet(keyFields...))))
	}}
}

func localFiles(field string) side {
	return side{"the local " + code(field), func(t *try) (found []lineage.Dataset) {
		for _, file := range t.texts(field) {
			if file != "" {
				found = append(found, lineage.Dataset{DatasetID: naming.LocalFile(file)})
			}
		}
		return found
	}}
}

// storagePath is a URL or an ObjectStoragePath, whose user part is a connection id.
func storagePath(field string) side {
	return side{code(field), func(t *try) []lineage.Dataset {
		value := t.value(field)
		if value.IsObject() {
			value = value.Get("path")
		}
		scheme, host, file := naming.SplitURL(t.needed(field, value))
		key := strings.TrimPrefix(path.Clean("/"+file), "/")
		if host == "" {
			return datasets(lineage.DatasetID{Namespace: cmp.Or(scheme, "file"), Name: cmp.Or(key, "/")})
		}
		return datasets(naming.Object(scheme, host, key))
	}}
}

// server returns the host and port of an SFTP or FTP connection.
func (t *try) server(conn lineage.Connection, defaultPort int) string {
	authority, err := naming.Authority(conn, defaultPort)
	if err != nil {
		t.fail(lineage.UnknownConnection, conn.ID, "connection %q %v", conn.ID, err)
	}
	return authority
}

// remoteFile is a path on an SFTP or FTP server.
func remoteFile(connField string, defaultPort int, pathField string) side {
	return side{code(pathField) + " on " + code(connField), func(t *try) []lineage.Dataset {
		return datasets(naming.Object("file", t.server(t.connection(connField), defaultPort), t.name(pathField)))
	}}
}

func transmits(connField string, defaultPort int) step {
	const doc = "copies between `local_filepath` and `remote_filepath`"
	return step{doc, func(t *try) {
		operation := strings.ToLower(t.name("operation"))
		conn := t.connection(connField)
		conn.Host = cmp.Or(t.optionalText("remote_host"), conn.Host)
		files := func(conn lineage.Connection, field string) (found []lineage.Dataset) {
			server := t.server(conn, defaultPort)
			for _, file := range t.texts(field) {
				found = append(found, lineage.Dataset{DatasetID: naming.Object("file", server, file)})
			}
			return found
		}
		remote := files(conn, "remote_filepath")
		if operation == "delete" {
			deletes(side{find: func(*try) []lineage.Dataset { return remote }}).run(t)
			return
		}
		from, to := files(lineage.Connection{ID: "the task's worker", Host: t.Hostname}, "local_filepath"), remote
		if operation == "get" {
			from, to = to, from
		}
		t.read(from)
		t.write(to)
	}}
}
