-- A folder below OUTPUT for each kind of record, so that the next job reads only what it needs.
placed = FOREACH made GENERATE
  ((chararray) $1 MATCHES 'report|error|trailer' ? 'summary' : (chararray) $1), $0, $1, $2, $3;
STORE placed INTO '$OUTPUT'
  USING org.apache.pig.piggybank.storage.MultiStorage('$OUTPUT', '0', 'none', '\\t', 'true');
