package naming

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

// uri is split as Python's urlsplit does it. net/url would decode the path,
// and refuse keys and hosts that storage services accept.
type uri struct{ scheme, authority, path string }

func splitURI(text string) uri {
	scheme, rest, found := strings.Cut(text, "://")
	if !found {
		if file, isFile := strings.CutPrefix(text, "file:"); isFile {
			return uri{scheme: "file", path: file}
		}
		return uri{path: text}
	}
	rest, _, _ = strings.Cut(rest, "?")
	authority, _, _ := strings.Cut(rest, "/")
	return uri{strings.ToLower(scheme), authority, rest[len(authority):]}
}

// host is the authority without any user and password.
func (u uri) host() string { return u.authority[strings.LastIndexByte(u.authority, '@')+1:] }

func (u uri) key() string { return strings.TrimLeft(u.path, "/") }

func (u uri) hostAndPort(port int) string {
	host := strings.TrimSuffix(u.host(), ":")
	if port == 0 || strings.LastIndexByte(host, ':') > strings.LastIndexByte(host, ']') {
		return host
	}
	return host + ":" + strconv.Itoa(port)
}

// Object names a key of a bucket. The bucket itself has the name "/".
func Object(scheme, bucket, key string) lineage.DatasetID {
	return lineage.DatasetID{Namespace: scheme + "://" + bucket, Name: cmp.Or(key, "/")}
}

// LocalFile names a path on the machine where a task ran.
func LocalFile(path string) lineage.DatasetID {
	return lineage.DatasetID{Namespace: "file", Name: path}
}

// SplitS3 returns the bucket and the key of any URL that Airflow's S3 hook takes.
func SplitS3(url string) (bucket, key string, err error) {
	u := splitURI(url)
	first, rest, _ := strings.Cut(u.authority, ".")
	switch {
	case u.authority == "":
	case u.scheme == "s3", u.scheme == "s3a", u.scheme == "s3n":
		return u.host(), u.key(), nil
	case u.scheme == "https" && first == "s3":
		bucket, key, _ = strings.Cut(u.key(), "/")
		return bucket, key, nil
	case u.scheme == "https" && strings.HasPrefix(rest, "s3."):
		return first, u.key(), nil
	}
	return "", "", errors.New("it is no S3 URL")
}

// SplitURL returns the scheme, the host or bucket, and the path of a URL.
func SplitURL(url string) (scheme, host, path string) {
	u := splitURI(url)
	if strings.HasPrefix(u.scheme, "wasb") || strings.HasPrefix(u.scheme, "abfs") {
		// Azure puts the container where other URLs have a user.
		return u.scheme, u.authority, u.path
	}
	return u.scheme, u.host(), u.path
}

// Folder returns the dataset that an object pattern or a prefix stands for, as
// Google's provider has it: a file with an extension is itself, and anything
// else is the last folder that is spelled out.
func Folder(pattern string) string {
	prefix, _, _ := strings.Cut(pattern, "*")
	folder, last := path.Split(prefix)
	if last != "" && !strings.Contains(strings.TrimRight(last, "."), ".") {
		prefix = path.Clean(folder)
	}
	if prefix = strings.Trim(prefix, "/"); prefix == "" || prefix == "." {
		return "/"
	}
	return prefix
}

// Location names the files that SQL reads or writes: a path or a URL, which may
// hold wildcards.
func Location(location string) (lineage.DatasetID, error) {
	if strings.Contains(location, Mask) {
		return lineage.DatasetID{}, fmt.Errorf("%s holds a masked secret", location)
	}
	if wildcard := strings.IndexByte(location, '*'); wildcard >= 0 {
		location = location[:strings.LastIndexByte(location[:wildcard], '/')+1]
	}
	scheme, host, file := SplitURL(location)
	key := strings.Trim(file, "/")
	switch {
	case host == "" && file != "" && (scheme == "" || scheme == "file"):
		return LocalFile(path.Clean(file)), nil
	case host == "":
		return lineage.DatasetID{}, fmt.Errorf("the location %q names no host or bucket", location)
	case scheme == "s3a", scheme == "s3n":
		scheme = "s3"
	case scheme == "gcs":
		scheme = "gs"
	case scheme == "azure":
		account, _, _ := strings.Cut(host, ".")
		container, blob, _ := strings.Cut(key, "/")
		return Object("wasbs", container+"@"+account, blob), nil
	case scheme == "hdfs", scheme == "file":
		key = "/" + key
	}
	return Object(scheme, host, key), nil
}

// File names the File entity of an inlet or an outlet.
func File(url string) (lineage.DatasetID, error) {
	scheme, host, path := SplitURL(url)
	for _, known := range [...][2]string{{"s3", "s3"}, {"gs", "gs"}, {"gcs", "gs"}, {"hdfs", "hdfs"}, {"file", "file"}} {
		if strings.HasPrefix(scheme, known[0]) {
			return Object(known[1], host, strings.TrimLeft(path, "/")), nil
		}
	}
	switch {
	case scheme != "":
		return lineage.DatasetID{Namespace: scheme, Name: host + path}, nil
	case strings.Contains(path, "/"):
		return LocalFile(path), nil
	}
	return lineage.DatasetID{}, fmt.Errorf("the file %q has neither a scheme nor a folder", url)
}

// ErrPlainAsset is an asset that has a name in place of a URI.
var ErrPlainAsset = errors.New("is a name, not the URI of any data")

// tableAssets gives the default port and the number of name parts of each
// scheme whose assets are tables.
var tableAssets = map[string]struct{ port, parts int }{
	"databricks": {0, 3}, "hive": {0, 2}, "mssql": {1433, 3}, "mysql": {3306, 2}, "oracle": {1521, 3},
	"postgres": {5432, 3}, "redshift": {5439, 3}, "snowflake": {0, 3}, "teradata": {1025, 2}, "trino": {8080, 3},
}

// Asset names an Airflow asset as its provider's converter does.
func Asset(assetURI string) (lineage.DatasetID, error) {
	text, _, _ := strings.Cut(assetURI, "#")
	u := splitURI(text)
	u.path = cmp.Or(strings.TrimRight(u.path, "/"), "/")
	parts := strings.Split(u.path[1:], "/")
	scheme := cmp.Or(map[string]string{"postgresql": "postgres", "mariadb": "mysql"}[u.scheme], u.scheme)
	if scheme == "mssql" && len(parts) == 4 {
		parts = parts[1:] // The first is the instance.
	}
	if scheme == "postgres" && len(parts) == 3 {
		parts[1] = cmp.Or(parts[1], "default")
	}
	table, isTable := tableAssets[scheme]
	switch {
	case scheme == "" || strings.HasPrefix(scheme, "x-"):
		return lineage.DatasetID{}, fmt.Errorf("the asset %q %w", assetURI, ErrPlainAsset)
	case scheme == "file" && u.path == "/":
		return LocalFile("/" + u.authority), nil
	case scheme == "file" && u.authority == "":
		return LocalFile(u.path), nil
	case u.authority == "":
	case scheme == "file":
		return Object("file", u.host(), u.path), nil
	case scheme == "s3", scheme == "gs":
		return Object(scheme, u.host(), u.key()), nil
	case scheme == "ftp":
		return Object("file", u.hostAndPort(21), u.key()), nil
	case scheme == "sftp":
		return Object("file", u.hostAndPort(22), u.key()), nil
	case slices.Contains(parts, ""):
	case scheme == "bigquery" && len(parts) == 2:
		return lineage.DatasetID{Namespace: "bigquery", Name: u.authority + "." + strings.Join(parts, ".")}, nil
	case isTable && len(parts) == table.parts:
		return Object(scheme, u.hostAndPort(table.port), strings.Join(parts, ".")), nil
	}
	return lineage.DatasetID{}, fmt.Errorf("no naming rule fits the asset %s://%s%s", scheme, u.host(), u.path)
}

// StorageAccount returns the Azure storage account of a wasb connection.
func StorageAccount(conn lineage.Connection) (string, error) {
	host, _ := splitHost(conn.Host)
	label, _, dotted := strings.Cut(host, ".")
	if !dotted {
		label = conn.Extra["user"]
	}
	if account := cmp.Or(conn.Extra["account"], label); account != "" {
		return account, nil
	}
	return "", fmt.Errorf("connection %q names no storage account", conn.ID)
}
