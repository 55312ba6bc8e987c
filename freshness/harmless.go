package freshness

import (
	"slices"
	"strings"

	"decant/internal/pinot"
	"decant/internal/sql"
)

// A harmless entry names settings of a table's config or schema that cannot change a view's rows.
// Every setting that no entry names is part of the fingerprint, so one that a later
// release of Pinot adds costs a rebuild, and never a wrong answer.
type harmless struct {
	because string
	// paths are those of pinot.TableSetting, with spaces between. One that ends in ".*" covers all below it too.
	paths string
	// unless are parts of the names in sql.Traits.Operations. The settings do count for a view that applies one.
	unless []string
}

var harmlessSettings = []harmless{
	{because: "it names or describes, and no query reads it", paths: `
		tableName tableType metadata.* segmentsConfig.schemaName schema.schemaName
		schema.field.name schema.field.granularity schema.field.sampleValue`},
	{because: "the fingerprint holds what it comes to, or the view is refused", paths: `
		schema.enableColumnBasedNullHandling schema.field.dataType schema.field.fieldType schema.field.singleValueField
		schema.field.notNull schema.field.defaultNullValue schema.field.transformFunction schema.field.format
		ingestionConfig.transformConfigs upsertConfig.mode query.expressionOverrideMap.*`},
	{because: "it changes only distinct counts and percentiles; queries for those are then forwarded, and the fingerprint of a view that stores rows holds it", paths: `
		query.useApproximateFunction`},
	{because: "it shows in the segments' time ranges and the hybrid boundary, which are compared with each bucket", paths: `
		segmentsConfig.timeColumnName segmentsConfig.timeType segmentsConfig.segmentPushFrequency segmentsConfig.segmentPushType`},
	{because: "it acts while a segment is written, so the segment's CRC covers it", paths: `
		ingestionConfig.batchIngestionConfig.* ingestionConfig.streamIngestionConfig.* ingestionConfig.filterConfig.*
		ingestionConfig.enrichmentConfigs ingestionConfig.complexTypeConfig.* ingestionConfig.schemaConformingTransformerConfig.*
		ingestionConfig.aggregationConfigs ingestionConfig.continueOnError ingestionConfig.rowTimeValueCheck
		ingestionConfig.segmentTimeValueCheck ingestionConfig.maxConsecutiveRecordFetchFailuresAllowed
		ingestionConfig.retryOnSegmentBuildPrecheckFailure ingestionConfig.ingestionExceptionLogRateLimitPerMin dedupConfig.*
		tableIndexConfig.streamConfigs.* tableIndexConfig.aggregateMetrics tableIndexConfig.sortedColumn
		tableIndexConfig.segmentNameGeneratorType tableIndexConfig.columnMajorSegmentBuilderEnabled
		tableIndexConfig.optimizeNoDictStatsCollection
		schema.field.maxLength schema.field.maxLengthExceedStrategy schema.field.allowTrailingZeros
		fieldConfigList.properties.noRawDataForTextIndex fieldConfigList.properties.rawValueForTextIndex
		upsertConfig.partialUpsertStrategies.* upsertConfig.defaultPartialUpsertStrategy upsertConfig.partialUpsertMergerClass
		upsertConfig.dropOutOfOrderRecord upsertConfig.outOfOrderRecordColumn upsertConfig.allowPartialUpsertConsumptionDuringCommit`},
	{because: "it adds, replaces or deletes whole segments, which the fingerprint lists", paths: `
		task.* segmentsConfig.retentionTimeUnit segmentsConfig.retentionTimeValue segmentsConfig.deletedSegmentsRetentionPeriod
		segmentsConfig.untrackedSegmentsDeletionBatchSize segmentsConfig.untrackedSegmentsRetentionTimeUnit
		segmentsConfig.untrackedSegmentsRetentionTimeValue upsertConfig.enableCommitTimeCompaction`},
	{because: "it says where segments are kept, and which copy is asked", paths: `
		tenants.* tierConfigs instanceAssignmentConfigMap.* instancePartitionsMap.* segmentAssignmentConfigMap.* isDimTable
		segmentsConfig.replication segmentsConfig.replicasPerPartition segmentsConfig.segmentAssignmentStrategy
		segmentsConfig.replicaGroupStrategyConfig.* segmentsConfig.completionConfig.* segmentsConfig.minimizeDataMovement
		segmentsConfig.crypterClassName segmentsConfig.peerSegmentDownloadScheme
		routing.routingTableBuilderName routing.instanceSelectorType routing.useFixedReplica`},
	{because: "it skips only segments that hold no matching row", paths: `
		routing.segmentPrunerTypes tableIndexConfig.segmentPartitionConfig.* tableIndexConfig.columnMinMaxValueGeneratorMode
		tableIndexConfig.bloomFilterColumns tableIndexConfig.bloomFilterConfigs.* fieldConfigList.indexes.bloom.*
		fieldConfigList.properties.createBloomFilter`},
	{because: "it makes a query or a load fail, and does not change an answer", paths: `
		quota.* query.timeoutMs query.disableGroovy query.maxQueryResponseSizeBytes query.maxServerResponseSizeBytes
		dimensionTableConfig.errorOnDuplicatePrimaryKey`},
	{because: "it acts once, on the other settings of a new table", paths: `tunerConfigs`},
	{because: "it acts only under a query option, with which a query is forwarded", paths: `tableSamplers`},
	{because: "it only puts off what a reload does to added columns, and buckets that read those follow reloads", paths: `
		tableIndexConfig.skipSegmentPreprocess`},
	{because: "Pinot refuses to change it on an upsert table, and the fingerprint of a view that stores rows holds it", paths: `schema.primaryKeyColumns`},
	{because: "it is how servers keep an upsert table's keys, and a bucket's proof counts the rows that are live", paths: `
		upsertConfig.hashFunction upsertConfig.snapshot upsertConfig.enableSnapshot upsertConfig.preload upsertConfig.enablePreload
		upsertConfig.consistencyMode upsertConfig.upsertViewRefreshIntervalMs upsertConfig.newSegmentTrackingTimeMs`},
	{because: "it stores the same values in another way", paths: `
		tableIndexConfig.loadMode tableIndexConfig.segmentFormatVersion tableIndexConfig.noDictionaryColumns
		tableIndexConfig.noDictionaryConfig.* tableIndexConfig.onHeapDictionaryColumns tableIndexConfig.varLengthDictionaryColumns
		tableIndexConfig.optimizeDictionary tableIndexConfig.optimizeDictionaryForMetrics tableIndexConfig.optimizeDictionaryType
		tableIndexConfig.noDictionarySizeRatioThreshold tableIndexConfig.noDictionaryCardinalityRatioThreshold
		dimensionTableConfig.disablePreload
		fieldConfigList.name fieldConfigList.encodingType fieldConfigList.compressionCodec fieldConfigList.indexes.dictionary.*
		fieldConfigList.indexes.forward fieldConfigList.indexes.forward.compressionCodec
		fieldConfigList.indexes.forward.chunkCompressionType fieldConfigList.indexes.forward.dictIdCompressionType
		fieldConfigList.indexes.forward.deriveNumDocsPerChunk fieldConfigList.indexes.forward.rawIndexWriterVersion
		fieldConfigList.indexes.forward.targetMaxChunkSize fieldConfigList.indexes.forward.targetDocsPerChunk
		fieldConfigList.properties.useOnHeapDictionary fieldConfigList.properties.useVarLengthDictionary
		fieldConfigList.properties.deriveNumDocsPerChunkForRawIndex fieldConfigList.properties.rawIndexWriterVersion`},
	{because: "it finds the same rows sooner", paths: `
		tableIndexConfig.invertedIndexColumns tableIndexConfig.autoGeneratedInvertedIndex
		tableIndexConfig.createInvertedIndexDuringSegmentGeneration tableIndexConfig.rangeIndexColumns tableIndexConfig.rangeIndexVersion
		fieldConfigList.indexes.inverted.* fieldConfigList.indexes.sorted fieldConfigList.indexes.range.*`},
	{because: "it does nothing without timestampConfig, which counts", paths: `fieldConfigList.indexes.timestamp`},
	{because: "it holds the same aggregates ready; a query for which old releases take the wrong sketch is forwarded", paths: `
		tableIndexConfig.starTreeIndexConfigs tableIndexConfig.enableDefaultStarTree tableIndexConfig.enableDynamicStarTreeCreation`},
	{because: "only patterns use it", unless: []string{"like"}, paths: `
		tableIndexConfig.fstIndexType fieldConfigList.indexes.fst.* fieldConfigList.indexes.ifst.*`},
	{because: "only searches of text use it", unless: []string{"textmatch", "textcontains"}, paths: `
		tableIndexConfig.multiColumnTextIndexConfig.* fieldConfigList.indexes.text.*
		fieldConfigList.properties.fstType fieldConfigList.properties.caseSensitive
		fieldConfigList.properties.stopWordInclude fieldConfigList.properties.stopWordExclude
		fieldConfigList.properties.textIndexRealtimeReaderRefreshThreshold fieldConfigList.properties.enableQueryCacheForTextIndex
		fieldConfigList.properties.useANDForMultiTermTextIndexQueries fieldConfigList.properties.reuseMutableIndex
		fieldConfigList.properties.enablePrefixSuffixMatchingInPhraseQueries
		fieldConfigList.properties.luceneAnalyzerClass fieldConfigList.properties.luceneAnalyzerClassArgs
		fieldConfigList.properties.luceneAnalyzerClassArgTypes fieldConfigList.properties.luceneQueryParserClass
		fieldConfigList.properties.luceneUseCompoundFile fieldConfigList.properties.luceneMaxBufferSizeMB
		fieldConfigList.properties.luceneUseLogByteSizeMergePolicy fieldConfigList.properties.luceneDocIdTranslatorMode
		fieldConfigList.properties.luceneNRTCachingDirectoryMaxBufferSizeMB`},
	{because: "only searches of JSON and of maps use it", unless: []string{"jsonmatch", "jsonextractindex", string(sql.Index), "item"}, paths: `
		tableIndexConfig.jsonIndexColumns tableIndexConfig.jsonIndexConfigs.* fieldConfigList.indexes.json.*`},
	{because: "only searches by place use it", unless: []string{"stdistance", "stwithin", "stcontains"}, paths: `
		fieldConfigList.indexes.h3.* fieldConfigList.properties.resolutions`},
	{because: "only searches for near vectors use it", unless: []string{"vectorsimilarity"}, paths: `
		fieldConfigList.indexes.vector.* fieldConfigList.properties.vectorIndexType fieldConfigList.properties.vectorDimension
		fieldConfigList.properties.vectorDistanceFunction fieldConfigList.properties.version`},
}

var harmlessByPath = func() map[string]*harmless {
	byPath := map[string]*harmless{}
	for i := range harmlessSettings {
		for path := range strings.FieldsSeq(harmlessSettings[i].paths) {
			byPath[path] = &harmlessSettings[i]
		}
	}
	return byPath
}()

// findHarmless gives the entry that covers a path, or nil.
func findHarmless(path string) *harmless {
	entry := harmlessByPath[path]
	for entry == nil && path != "" {
		entry = harmlessByPath[path+".*"]
		path = path[:max(strings.LastIndexByte(path, '.'), 0)]
	}
	return entry
}

// settingsThatCount lists those of a table's settings that may change the result of some views' queries.
func settingsThatCount(table *pinot.Table, queries ...string) []pinot.TableSetting {
	applies := func(operation string) bool {
		return slices.ContainsFunc(queries, func(query string) bool { return mayApply(query, operation) })
	}
	verdicts := map[*harmless]bool{} // so that a query is not parsed again for each setting
	return slices.DeleteFunc(slices.Clone(table.Settings), func(setting pinot.TableSetting) bool {
		entry := findHarmless(setting.Path)
		if _, known := verdicts[entry]; !known {
			verdicts[entry] = entry != nil && !slices.ContainsFunc(entry.unless, applies)
		}
		return verdicts[entry]
	})
}

// mayApply reports whether a query has a function or an operator with some text in its name.
// A query that cannot be read may have any.
func mayApply(query, operation string) bool {
	definition, err := sql.ParseDefinition(query)
	if err != nil {
		return true
	}
	return slices.ContainsFunc(sql.TraitsOf(definition.Query).Operations, func(name string) bool {
		return strings.Contains(name, strings.ToLower(operation))
	})
}
