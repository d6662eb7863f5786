package parse

import "strings"

func isAggregate(function string) bool {
	switch function {
	case "COUNT", "COUNT_BIG", "COUNT_IF", "COUNTIF", "SUM", "AVG", "MIN", "MAX", "MEDIAN", "MODE", "ANY_VALUE", "ARBITRARY", "EVERY",
		"LISTAGG", "GROUP_CONCAT", "WM_CONCAT", "COLLECT", "COLLECT_LIST", "COLLECT_SET", "LIST", "MAX_BY", "MIN_BY", "ARG_MAX", "ARG_MIN",
		"ARGMAX", "ARGMIN", "BOOL_AND", "BOOL_OR", "BIT_AND", "BIT_OR", "BIT_XOR", "LOGICAL_AND", "LOGICAL_OR", "CORR", "VARIANCE", "VAR",
		"VARP", "STD", "STDEV", "STDEVP", "SKEWNESS", "SKEW", "KURTOSIS", "HISTOGRAM", "HLL", "TOTAL", "PRODUCT", "MEAN", "FIRST", "LAST",
		"SUMIF", "AVGIF", "MINIF", "MAXIF", "ANYIF", "ANYLAST", "ARGMAXIF", "ARGMINIF", "GROUPUNIQARRAY", "TOPK", "GEOMETRIC_MEAN",
		"JSON_GROUP_ARRAY", "JSON_GROUP_OBJECT", "MAP_UNION":
		return true
	}
	if len(function) < 4 {
		return false
	}
	if strings.HasSuffix(function, "AGG") {
		return true
	}
	for _, prefix := range [...]string{"APPROX_", "STDDEV", "VAR_", "COVAR", "REGR_", "PERCENTILE", "QUANTILE", "UNIQ", "GROUPARRAY"} {
		if function[0] == prefix[0] && strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}

// keepsFields recognises the functions that return their struct arguments
// whole, alone or in an array.
func keepsFields(function string) bool {
	switch function {
	case "ARRAY", "ARRAY_AGG", "ARRAY_CONCAT", "ARRAY_CONCAT_AGG", "COLLECT_LIST", "COLLECT_SET", "LIST", "ANY_VALUE", "FIRST_VALUE",
		"LAST_VALUE", "FIRST", "LAST", "LAG", "LEAD", "MIN", "MAX", "NAMED_STRUCT", "EXPLODE", "EXPLODE_OUTER", "UNNEST", "COALESCE", "IFNULL":
		return true
	}
	return false
}

// isGenerator recognises the select items that Hive and Spark name col.
func isGenerator(function string) bool { return function == "EXPLODE" || function == "EXPLODE_OUTER" }

// functionColumns holds the columns of built-in table functions.
var functionColumns = map[string]string{
	"FLATTEN":               "SEQ KEY PATH INDEX VALUE THIS",
	"SPLIT_TO_TABLE":        "SEQ INDEX VALUE",
	"STRTOK_SPLIT_TO_TABLE": "SEQ INDEX VALUE",
	"STRING_SPLIT":          "value ordinal",
	"OPENJSON":              "key value type",
	"EXPLODE":               "col key value",
	"EXPLODE_OUTER":         "col key value",
	"POSEXPLODE":            "pos col key value",
	"POSEXPLODE_OUTER":      "pos col key value",
	"JSON_EACH":             "key value",
	"JSONB_EACH":            "key value",
	"JSON_EACH_TEXT":        "key value",
	"JSONB_EACH_TEXT":       "key value",
}

// readsFiles recognises the table functions whose first argument is a path.
func readsFiles(function string) bool {
	switch function {
	case "READ_CSV", "READ_CSV_AUTO", "READ_PARQUET", "PARQUET_SCAN", "READ_JSON", "READ_JSON_AUTO", "READ_NDJSON", "READ_NDJSON_AUTO",
		"READ_XLSX", "READ_AVRO", "READ_TEXT", "READ_BLOB", "DELTA_SCAN", "ICEBERG_SCAN", "ST_READ", "READ_FILES", "CLOUD_FILES",
		"S3", "GCS", "URL", "FILE", "HDFS":
		return true
	}
	return false
}

// looksUserDefined reports whether a name has several words, and starts like none of PostgreSQL's own.
func looksUserDefined(function string) bool {
	switch first, _, compound := strings.Cut(function, "_"); first {
	case "PG", "JSON", "JSONB", "TO", "CURRENT", "DATE", "ARRAY", "REGEXP", "GENERATE", "GEN", "UUID", "SET", "MAKE", "STRING", "SPLIT",
		"CONCAT", "CONVERT", "ROW", "CLOCK", "QUOTE", "CHAR", "ST", "TXID", "HAS", "INET", "LAST", "ADD", "MONTHS":
		return false
	default:
		return compound
	}
}
