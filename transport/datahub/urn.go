package datahub

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/ol-agent/ol-agent/lineage"
)

const (
	airflowPlatform = "urn:li:dataPlatform:airflow"
	flowPrefix      = "urn:li:dataFlow:(airflow,"
	jobPrefix       = "urn:li:dataJob:("
	datasetPrefix   = "urn:li:dataset:(urn:li:dataPlatform:"
)

var (
	environments = strings.Fields("CERT CORP DEV EI NON_PROD PRD PRE PROD QA RVW SANDBOX SBX SIT STG TEST TST UAT")

	storagePlatforms = map[string]string{
		"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gcs", "gcs": "gcs", "dbfs": "dbfs", "file": "file",
		"abfs": "abs", "abfss": "abs", "wasb": "abs", "wasbs": "abs",
	}
	renamedPlatforms = map[string]string{"sqlserver": "mssql", "awsathena": "athena"}

	escape = strings.NewReplacer(",", "%2C", "(", "%28", ")", "%29", "␟", "%E2%90%9F").Replace
)

// Environment returns the cluster as one of DataHub's environments, or "".
func (o *Options) Environment() string {
	if env := strings.ToUpper(o.Cluster); slices.Contains(environments, env) {
		return env
	}
	return ""
}

func (o *Options) flowID(dagID string) string {
	if o.PlatformInstance == "" {
		return dagID
	}
	return o.PlatformInstance + "." + dagID
}

func (o *Options) flowURN(dagID string) string {
	return flowPrefix + escape(o.flowID(dagID)) + "," + escape(o.Cluster) + ")"
}

func (o *Options) jobURN(dagID, taskID string) string {
	return jobPrefix + o.flowURN(dagID) + "," + escape(taskID) + ")"
}

func (o *Options) instanceURN() string {
	if o.PlatformInstance == "" || strings.HasPrefix(o.PlatformInstance, "urn:li:dataPlatformInstance:") {
		return o.PlatformInstance
	}
	return "urn:li:dataPlatformInstance:(" + airflowPlatform + "," + escape(o.PlatformInstance) + ")"
}

// named makes a URN of one part, unless the name already is one of these kinds.
func named(name string, kinds ...string) string {
	if strings.HasPrefix(name, "urn:li:") && slices.Contains(kinds, entityType(name)) {
		return name
	}
	return "urn:li:" + kinds[0] + ":" + escape(name)
}

// dataset holds the parts of a dataset's URN, escaped. The zero value is none.
type dataset struct{ platform, name, env string }

func (d dataset) urn() string { return datasetPrefix + d.platform + "," + d.name + "," + d.env + ")" }

func (d dataset) fieldURN(column string) string {
	return "urn:li:schemaField:(" + d.urn() + "," + escape(column) + ")"
}

func parseDataset(urn string) (dataset, bool) {
	inner, isDataset := strings.CutPrefix(urn, datasetPrefix)
	if parts := strings.Split(strings.TrimSuffix(inner, ")"), ","); isDataset && len(parts) == 3 {
		return dataset{parts[0], parts[1], parts[2]}, true
	}
	return dataset{}, false
}

// dataset takes the cluster for an empty env. DataHub refuses a dataset in an
// environment that it does not know, so any other cluster stands for PROD.
func (o *Options) dataset(platform, name, env string) dataset {
	if platform == "" || name == "" {
		return dataset{}
	}
	if o.LowerCase {
		name = strings.ToLower(name)
	}
	platform = strings.TrimPrefix(platform, "urn:li:dataPlatform:")
	return dataset{escape(platform), escape(name), cmp.Or(strings.ToUpper(env), o.Environment(), "PROD")}
}

// fromOpenLineage translates a dataset that an operator names by itself.
func (o *Options) fromOpenLineage(id lineage.DatasetID) dataset {
	name := withoutNones(id.Name)
	scheme, location, located := strings.Cut(id.Namespace, "://")
	platform := storagePlatforms[strings.ToLower(scheme)]
	if !o.NormalizeObjectStorage || !located || platform == "" {
		return o.dataset(cmp.Or(renamedPlatforms[scheme], scheme), name, "")
	}
	path := strings.TrimRight(strings.TrimRight(location, "/")+"/"+strings.TrimLeft(name, "/"), "/")
	if platform == "file" {
		return o.dataset(platform, cmp.Or(path, "/"), "")
	}
	return o.dataset(platform, strings.TrimLeft(path, "/"), "")
}

// withoutNones drops the segments that a producer made from unset values.
func withoutNones(name string) string {
	parts := slices.DeleteFunc(strings.Split(name, "."), func(part string) bool { return part == "" || part == "None" })
	return cmp.Or(strings.Join(parts, "."), name)
}

// fromSQL translates a table as DataHub's SQL parser names it: first as it is
// written, then as it is assumed to be where DataHub has no schema for it.
func (o *Options) fromSQL(id lineage.DatasetID) (written, assumed dataset) {
	scheme, location, _ := strings.Cut(id.Namespace, "://")
	if storagePlatforms[scheme] != "" || scheme == "hdfs" {
		written = o.fromOpenLineage(id)
		return written, written
	}
	switch scheme {
	case "awsathena":
		id.Name = strings.TrimPrefix(id.Name, "AwsDataCatalog.")
	case "sqlite":
		stem := location[strings.LastIndexByte(location, '/')+1:]
		if dot := strings.LastIndexByte(stem, '.'); dot > 0 {
			stem = stem[:dot]
		}
		if table, inMain := strings.CutPrefix(id.Name, "main."); inMain {
			id.Name = "public." + table
		}
		id.Name = stem + "." + id.Name
	case "bigquery":
		id.Name = unsharded(id.Name)
	}
	if written = o.fromOpenLineage(id); scheme == "bigquery" || scheme == "db2" {
		return written, written
	}
	return written, o.fromOpenLineage(lineage.DatasetID{Namespace: id.Namespace, Name: strings.ToLower(id.Name)})
}

var (
	bigQueryWildcard = regexp.MustCompile(`(_\d*)?\*$`)
	bigQuerySnapshot = regexp.MustCompile(`@-?\d{1,13}(-(-?\d{1,13})?)?$`)
	bigQueryShard    = regexp.MustCompile(`^(.+\D)?\d{4}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])$`)
)

// unsharded gives all the daily shards of a BigQuery table one name.
func unsharded(name string) string {
	parts := strings.SplitN(name, ".", 3)
	if len(parts) < 3 {
		return name
	}
	table, _, _ := strings.Cut(parts[2], "$")
	sharded := bigQueryShard.MatchString(table) || strings.HasSuffix(table, "*")
	table = bigQuerySnapshot.ReplaceAllString(bigQueryWildcard.ReplaceAllString(table, ""), "")
	if match := bigQueryShard.FindStringSubmatch(table); match != nil {
		table = strings.TrimRight(match[1], "_")
	}
	if table = cmp.Or(table, parts[1]); sharded {
		table += "_yyyymmdd"
	}
	return parts[0] + "." + parts[1] + "." + table
}

var assetURI = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):(//([^/?#]*))?([^?#]*)`)

// fromAsset translates the URI of an Airflow asset.
func (o *Options) fromAsset(uri string) dataset {
	match := assetURI.FindStringSubmatch(uri)
	if match == nil {
		return o.dataset("airflow", uri, "")
	}
	scheme, host, path := strings.ToLower(match[1]), match[3], match[4]
	name := strings.Trim(host+path, "/")
	if scheme == "file" && host == "" {
		name = strings.TrimRight(path, "/")
	}
	if scheme == "postgresql" {
		scheme = "postgres"
	}
	return o.dataset(cmp.Or(storagePlatforms[scheme], scheme), name, "")
}

// keeps applies the filters that hold for every dataset.
func (o *Options) keeps(d dataset) bool {
	if d.platform == "bigquery" && o.HiddenPrefix != "" {
		if parts := strings.Split(strings.ReplaceAll(d.name, "/", "."), "."); len(parts) >= 3 && strings.HasPrefix(parts[len(parts)-2], o.HiddenPrefix) {
			return false
		}
	}
	return d != dataset{} && allows(o.AllowsDataset, d.platform+":"+d.name)
}
