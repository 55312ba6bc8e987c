package rel

import "strings"

// This file sorts the scalar functions, transform functions and kinds of filter of Pinot 1.5.1, by their
// names as sql.Call.Func spells them. A test holds it against Pinot's own lists.

func nameSet(lists ...string) map[string]bool {
	names := map[string]bool{}
	for _, list := range lists {
		for name := range strings.FieldsSeq(list) {
			names[name] = true
		}
	}
	return names
}

// timeNames are the functions of times. Each has a variant for arrays, whose name ends in MV.
var timeNames = func() string {
	names := `datetrunc dateadd datediff timestampadd timestampdiff todatetime fromdatetime totimestamp fromtimestamp
		toiso8601 fromiso8601 round timezonehour timezoneminute year yearofweek yow quarter month monthofyear week weekofyear
		day dayofyear doy dayofmonth dayofweek dow hour minute second millisecond`
	for _, unit := range []string{"seconds", "minutes", "hours", "days"} {
		names += strings.ReplaceAll(" toepoch% toepoch%rounded toepoch%bucket fromepoch% fromepoch%bucket", "%", unit)
	}
	return names
}()

var timeFunctions = nameSet(timeNames)

// valueFunctions give one value, which depends on their arguments alone.
var valueFunctions = nameSet(timeNames, `
	datetimeconvert timeconvert datebin

	plus add minus sub times mult divide div mod intdiv intdivorzero moduloorzero positivemodulo negate
	abs ceil ceiling floor exp ln log log2 log10 sqrt sign power pow rounddecimal truncate least greatest gcd lcm hypot
	sin cos tan cot asin acos atan atan2 sinh cosh tanh degrees radians isnan isfinite isinfinite ifnotfinite widthbucket
	bitand bitor bitxor byteswapint byteswaplong coalesce nullif

	lower upper length charlength reverse trim ltrim rtrim substr substring substringindex leftsubstr rightsubstr
	left right concat concatws strpos strrpos startswith endswith contains replace remove lpad rpad repeat
	splitpart codepoint chr normalize strcmp initcap hammingdistance levenshteindistance
	regexplike regexplikevar likevar regexpextract regexpextractvar regexpreplace regexpreplacevar

	toutf8 fromutf8 toascii fromascii tobytes frombytes touuidbytes fromuuidbytes tobase64 frombase64 base64encode base64decode
	bytestohex hextobytes bigdecimaltobytes bytestobigdecimal hexdecimaltolong longtohexdecimal
	md2 md5 sha sha224 sha256 sha512 adler32 crc32 crc32c cityhash32 cityhash64 cityhash128 murmurhash2 murmurhash2utf8
	murmurhash2bit64 murmurhash3bit32 murmurhash3bit64 murmurhash3bit128 murmurhash3x64bit32 murmurhash3x64bit64 murmurhash3x64bit128

	encodeurl decodeurl urlencode urldecode urlencodeformcomponent urldecodeformcomponent urldomain urldomainwithoutwww
	urlprotocol urlpath urlpathwithquery urlport urlnetloc urlfragment urlquerystring urlquerystringandfragment
	urltopleveldomain urlfirstsignificantsubdomain extracturlparameter cutfragment cutquerystring cutquerystringandfragment
	cuttofirstsignificantsubdomain cuttofirstsignificantsubdomainwithwww cuturlparameter cutwww
	issubnetof ipprefix ipsubnetmin ipsubnetmax

	jsonextractscalar jsonpath jsonpathstring jsonpathlong jsonpathdouble jsonpathexists jsonformat isjson
	inidset clpdecode clpencodedvarsmatch arraytomv

	encodegeohash decodegeohashlat decodegeohashlatitude decodegeohashlon decodegeohashlongitude geotoh3 griddistance
	stpoint stpolygon starea stdistance stcontains stequals stwithin stgeometrytype stasbinary stastext stasgeojson
	stgeogfromgeojson stgeogfromtext stgeogfromwkb stgeomfromgeojson stgeomfromtext stgeomfromwkb togeometry tosphericalgeography

	tohll toull fromull tocpcsketch tothetasketch tointegersumtuplesketch cpcsketchtostring cpcsketchunion getcpcsketchestimate
	getinttuplesketchestimate getthetasketchestimate thetasketchdiff thetasketchintersect thetasketchunion thetasketchtostring
	intmaxtuplesketchintersect intmaxtuplesketchunion intmintuplesketchintersect intmintuplesketchunion
	intsumtuplesketchdiff intsumtuplesketchintersect intsumtuplesketchunion`)

// arrayReducers are as valueFunctions, and take arrays or maps.
var arrayReducers = nameSet(`
	arraylength cardinality arrayaverage arraymin arraymax arraysum arraysumint arraysumlong arraytostring arraysoverlap
	arraycontainsint arraycontainsstring arrayindexofint arrayindexofstring
	arrayelementatint arrayelementatlong arrayelementatfloat arrayelementatdouble arrayelementatstring mapvalue
	cosinedistance dotproduct euclideandistance innerproduct l1distance l2distance vectordims vectornorm
	cuturlparameters tojsonmapstr`)

// arrayFunctions are deterministic too, but give an array or a map.
var arrayFunctions = nameSet(strings.Join(strings.Fields(timeNames), "mv ")+"mv", `
	datediffmvreverse timestampdiffmvreverse datetimeconvertwindowhop
	array arrayvalueconstructor valuein intersectindices generateintarray generatelongarray generatefloatarray generatedoublearray
	arrayconcatint arrayconcatlong arrayconcatfloat arrayconcatdouble arrayconcatstring
	arrayindexesofint arrayindexesoflong arrayindexesoffloat arrayindexesofdouble arrayindexesofstring
	arraypushbackint arraypushbacklong arraypushbackfloat arraypushbackdouble arraypushbackstring
	arraypushfrontint arraypushfrontlong arraypushfrontfloat arraypushfrontdouble arraypushfrontstring
	arraydistinctint arraydistinctstring arrayremoveint arrayremovestring arrayreverseint arrayreversestring
	arraysliceint arrayslicestring arraysortint arraysortstring arrayunionint arrayunionstring
	split stringtoarray prefixes prefixeswithprefix suffixes suffixeswithsuffix
	uniquengrams uniquengramsmv generateuniquengrams generateuniquengramsmv
	extracturlparameters extracturlparameternames urlhierarchy urlpathhierarchy decodegeohash griddisk
	jsonextractkey jsonpatharray jsonpatharraydefaultempty jsonstringtoarray jsonstringtomap jsonstringtolistormap jsonkeyvaluearraytomap`)

// refusedFunctions says, of each of the others, why no view serves it and what would.
var refusedFunctions = func() map[string]string {
	why := map[string]string{}
	for cause, names := range map[string]string{
		"gives another result each time; compute it in the client": `
			rand sleep cid reqid starttime endtime brokerid queryengine stageid workerid`,
		"changes with the clock; use it in a query and not in a view, and give ago() whole days, hours, minutes and seconds, as in 'P1DT12H'": `
			now ago agomv`,
		"is an operator in the form of a function, which Pinot plans in another way; write the operator": `
			equals notequals greaterthan greaterthanorequal lessthan lessthanorequal between range in notin like and or not
			case casewhen cast extract isnull isnotnull isdistinctfrom isnotdistinctfrom istrue isnottrue isfalse isnotfalse item`,
		"runs a script, which may read anything; use Pinot's own functions, or make it a column at ingestion": `
			groovy`,
		"reads another table, which may change by itself; it is served for the keys of a view, outside databases and plain views": `
			lookup`,
		"is answered by an index, whose result may differ between consuming and sealed segments; store the query in a view, and read that by name": `
			textmatch textcontains vectorsimilarity`,
		"reads the JSON index, whose settings decide what it finds; use JSON_EXTRACT_SCALAR": `
			jsonextractindex`,
		"is for Pinot's own use": `
			scalar avgreduce timeseriesbucket`,
	} {
		for name := range strings.FieldsSeq(names) {
			why[name] = cause
		}
	}
	return why
}()
