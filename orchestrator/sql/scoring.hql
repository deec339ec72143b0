-- The pieces of the query that `hivemix sql` prints. Each is written in what HiveQL, Spark SQL and
-- DuckDB share. Where they share nothing, NAME.DIALECT takes the place of NAME.

-- name: query
-- Rows have no id to group by, so equal rows share a key, and their sum is divided among them.
WITH ${layers},
hivemix_terms AS (
${terms}
),
${scores}
SELECT ${kept}, ${predictions}
FROM ${rows} s
LEFT JOIN hivemix_scores m ON m.row_key = ${row_key}

-- name: query.duckdb
-- Rows that are stored once can be numbered, and a number is far cheaper to group by.
WITH hivemix_rows AS MATERIALIZED (SELECT row_number() OVER () AS hivemix_row, * FROM ${rows}),
${layers},
hivemix_terms AS (
${terms}
),
${scores}
SELECT ${kept}, ${predictions}
FROM hivemix_rows s
LEFT JOIN hivemix_scores m ON m.row_key = s.hivemix_row

-- name: numbered_rows.duckdb
hivemix_rows

-- name: row_number.duckdb
hivemix_row

-- name: all_but.duckdb
s.* EXCLUDE (${names})

-- name: joined_query.duckdb
-- A join for each feature leaves the rows whole, so there is nothing to group. The features whose
-- names are known beforehand, such as buckets, need no join: their weights are in one list.
WITH ${layers},
hivemix_listed AS (
  SELECT list(coalesce(m.weight, 0) ORDER BY t.place) AS weights
  FROM unnest([${listed}]) WITH ORDINALITY t(feature, place)
  LEFT JOIN ${model} m ON m.feature = t.feature
),
hivemix_scores AS (
  SELECT s.*, CASE WHEN ${refusals} THEN NULL ELSE
${weights}
  END AS hivemix_margin
  FROM ${source} s
${joins}
  CROSS JOIN hivemix_listed listed
)
SELECT ${kept}, ${predictions}
FROM hivemix_scores s

-- name: weights_join.duckdb
LEFT JOIN (SELECT feature, weight FROM ${model} WHERE starts_with(feature, ${prefix})) ${alias}
  ON ${alias}.feature = ${feature}

-- name: joined_weight.duckdb
coalesce(${alias}.weight, 0)

-- name: listed_weight.duckdb
coalesce(listed.weights[${place}] * ${amount}, 0)

-- name: scores
hivemix_scores AS (
  SELECT
    t.row_key,
    CASE WHEN count(t.amount) = count(*)
      THEN sum(m.weight * t.amount) / sum(t.copies)
    END AS margin
  FROM hivemix_terms t
  LEFT JOIN ${model} m ON m.feature = t.feature
  GROUP BY t.row_key
)

-- name: scores.duckdb
hivemix_scores AS (
  SELECT
    t.row_key,
    CASE WHEN count(t.amount) = count(*) THEN sum(m.weight * t.amount) END AS margin
  FROM hivemix_terms t
  LEFT JOIN ${model} m ON m.feature = t.feature
  GROUP BY t.row_key
)

-- name: factor_scores
-- For each factor, a row's pairs are half of the square of its sum, less the sum of its squares.
-- A feature must be in that sum only once, and its weight is counted with the first factor.
hivemix_features AS (
  SELECT
    row_key, feature, sum(amount) AS amount, sum(copies) AS copies,
    count(*) - count(amount) AS faults
  FROM hivemix_terms
  GROUP BY row_key, feature
),
hivemix_weighed AS (
  SELECT t.*, m.weight, m.factors
  FROM hivemix_features t
  LEFT JOIN ${model} m ON m.feature = t.feature
),
hivemix_factors AS (
  SELECT
    row_key,
    sum(faults) AS faults,
    sum(if(place > 0, 0, copies)) AS copies,
    sum(if(place > 0, 0, weight * amount)) AS singles,
    pow(sum(factor * amount), 2) - sum(pow(factor * amount, 2)) AS pairs
  FROM hivemix_weighed ${items}
  GROUP BY row_key, place
),
hivemix_scores AS (
  SELECT
    row_key,
    CASE WHEN sum(faults) = 0
      THEN (sum(singles) + coalesce(sum(pairs), 0) / sum(copies) / 2) / sum(copies)
    END AS margin
  FROM hivemix_factors
  GROUP BY row_key
)

-- name: factor_items
LATERAL VIEW OUTER posexplode(factors) each_factor AS place, factor

-- name: factor_items.duckdb
LEFT JOIN (SELECT generate_subscripts(factors, 1) - 1 AS place, unnest(factors) AS factor) ON true

-- name: of_log_odds
1 / (1 + exp(-${margin})) AS prediction

-- name: of_number
${margin} AS prediction

-- name: of_logarithm
if(${margin} < 0, 0, exp(${margin}) - 1) AS prediction

-- name: ensemble_scores
-- The features that no model has form a group with no modelid and no chance.
hivemix_members AS (
  SELECT
    t.row_key,
    count(*) - count(t.amount) AS faults,
    1 / (1 + exp(-sum(m.weight * t.amount) / nullif(sum(t.copies), 0))) AS chance
  FROM hivemix_terms t
  LEFT JOIN ${model} m ON m.feature = t.feature
  GROUP BY t.row_key, m.modelid
),
hivemix_scores AS (
  SELECT row_key, CASE WHEN sum(faults) = 0 THEN ${mix} END AS prediction
  FROM hivemix_members
  GROUP BY row_key
)

-- name: label_scores
-- The features that no label has form a group with no label and no margin.
hivemix_margins AS (
  SELECT
    t.row_key,
    m.label,
    count(*) - count(t.amount) AS faults,
    sum(m.weight * t.amount) / nullif(sum(t.copies), 0) AS margin
  FROM hivemix_terms t
  LEFT JOIN ${model} m ON m.feature = t.feature
  GROUP BY t.row_key, m.label
),
hivemix_chances AS (
  SELECT row_key, label, faults, ${chance} AS chance FROM hivemix_margins
),
hivemix_scores AS (
  SELECT
    row_key,
${columns}
  FROM hivemix_chances
  GROUP BY row_key
  HAVING sum(faults) = 0
)

-- name: chance_multilabel
1 / (1 + exp(-margin))

-- name: chance_multiclass
exp(margin - max(margin) OVER (PARTITION BY row_key))

-- name: column_multilabel
max(if(label = ${label}, chance, NULL)) AS ${alias}

-- name: column_multiclass
max(if(label = ${label}, chance, NULL)) / sum(chance) AS ${alias}

-- name: label_prediction
m.${alias} AS ${name}

-- name: mix_avg
avg(chance)

-- name: mix_vote
if(
    sum(sign(chance - 0.5)) > 0,
    avg(if(chance > 0.5, chance, NULL)),
    coalesce(avg(if(chance < 0.5, chance, NULL)), avg(chance))
  )

-- name: rows
${table}

-- name: rows.hive
-- A lateral view keeps Hive off its vectorised Parquet reader, which misreads empty arrays.
(SELECT t.* FROM ${table} t LATERAL VIEW explode(array(1)) once AS hivemix_once)

-- name: layer
${name} AS (
  SELECT
${columns}
  FROM ${source} s
)

-- name: model_file.duckdb
read_parquet(${path})

-- name: model_file.spark
parquet.${url}

-- name: row_key
md5(concat_ws(',', ${cells}))

-- name: key_part
coalesce(hex(${text}), '')

-- name: single_terms
  SELECT row_key, feature, amount, if(feature = '(bias)', 1, 0) AS copies
  FROM ${source}
  LATERAL VIEW stack(${count},
${pairs}
  ) terms AS feature, amount
  WHERE feature IS NOT NULL

-- name: single_terms.duckdb
  SELECT row_key, feature, amount, if(feature = '(bias)', 1, 0) AS copies
  FROM (SELECT row_key, unnest([${features}]) AS feature, unnest([${amounts}]) AS amount FROM ${source})
  WHERE feature IS NOT NULL

-- name: array_terms
  SELECT row_key, ${feature} AS feature, ${amount} AS amount, 0 AS copies
  FROM ${source}
  WHERE ${conditions}

-- name: with_items
${source} ${items}

-- name: with_items.duckdb
-- Not a lateral join, for which DuckDB would first group the rows by their arrays.
(SELECT *, ${items} FROM ${source})

-- name: bias_amount
CASE WHEN ${refusals} THEN NULL ELSE ${one} END

-- name: concat
concat(${pieces})

-- Cells ------------------------------------------------------------------------------------------

-- name: as_text
CAST(${x} AS STRING)

-- name: trimmed
trim(${text})

-- name: trimmed.duckdb
if(starts_with(${text}, ' ') OR ends_with(${text}, ' '), trim(${text}, ' '), ${text})

-- name: cell
coalesce(nullif(${text}, ${null}), '')

-- name: word
if(${t} LIKE '%.%0' AND regexp_extract(${t}, '^[+-]?[0-9]+[.]0+', 0) = ${t}, regexp_extract(${t}, '^[^.]*', 0), ${t})

-- name: word.duckdb
if(ends_with(${t}, '0') AND contains(${t}, '.'), regexp_replace(${t}, '^([+-]?[0-9]+)[.]0+$', '\1'), ${t})

-- name: flag
CASE WHEN lower(${t}) IN (${yes}) THEN 'true' WHEN lower(${t}) IN (${no}) THEN 'false' ELSE ${word} END

-- Numbers ----------------------------------------------------------------------------------------

-- name: number
CASE WHEN ${t} <> '' AND regexp_extract(${t}, '^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?', 0) = ${t} THEN ${double} END

-- name: number.duckdb
CASE WHEN regexp_full_match(${t}, '[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?') THEN ${double} END

-- name: if_typed.duckdb
-- The planner decides this, so a typed column never goes through text.
if(typeof(${cell}) IN (${types}), ${typed}, ${otherwise})

-- name: typed_number.duckdb
nullif(TRY_CAST(${cell} AS DOUBLE), 'NaN')

-- name: typed_name.duckdb
CASE
  WHEN ${x} IS NULL AND typeof(${cell}) IN (${types}) THEN ''
  WHEN typeof(${cell}) IN (${wholes}) THEN CAST(${cell} AS STRING)
  WHEN typeof(${cell}) = 'DOUBLE' AND ${x} = floor(${x}) AND abs(${x}) < 1e15
    THEN CAST(TRY_CAST(${x} AS BIGINT) AS STRING)
  ELSE ${otherwise}
END

-- name: double
CAST(${x} AS DOUBLE)

-- name: double.duckdb
TRY_CAST(${x} AS DOUBLE)

-- name: single
CAST(CAST(${x} AS FLOAT) AS DOUBLE)

-- name: is_one_of
lower(${t}) IN (${words})

-- name: is_no_quantity
NOT coalesce(abs(${x}) <= ${limit}, ${missing})

-- name: is_infinite
coalesce(abs(${x}) > ${limit}, ${infinite})

-- name: exponent
coalesce(CAST(nullif(regexp_extract(${t}, '[eE][+]?(-?[0-9]+)', 1), '') AS DOUBLE), 0)

-- name: digits
concat(repeat('0', ${zeros}), replace(regexp_extract(${t}, '[0-9.]+', 0), '.', ''), repeat('0', ${zeros}))

-- name: point
(${zeros} + length(regexp_extract(${t}, '^[+-]?([0-9]*)', 1)) + CAST(${exponent} AS INT))

-- name: plain_number
-- Written out with no exponent and no spare zeros. Digits are moved as text, so that none is lost.
CASE
  WHEN regexp_extract(${t}, '^[0-9]*', 0) = ${t} THEN ${t}
  WHEN ${x} IS NULL AND ${missing} THEN ''
  WHEN ${x} IS NULL OR regexp_extract(${t}, '^0[0-9]', 0) <> '' THEN ${word}
  WHEN abs(${exponent}) > ${zeros} THEN ${t}
  ELSE concat(if(${x} < 0, '-', ''), regexp_extract(concat(
    '0', substr(${digits}, 1, ${point}),
    '.', substr(${digits}, 1 + ${point})
  ), '^0*([0-9]+([.][0-9]*[1-9])?)', 1))
END

-- name: bucket
CASE${below}
  WHEN ${x} IS NOT NULL THEN ${last}
END

-- name: below
WHEN ${x} < ${edge} THEN ${name}

-- name: if_present
CASE WHEN ${x} IS NOT NULL THEN ${name} END

-- name: first_present
coalesce(${choices})

-- name: standardised
(least(greatest(${x}, ${low}), ${high}) - ${mean}) / ${deviation}

-- Dates ------------------------------------------------------------------------------------------

-- name: date_field
lower(regexp_extract(${t}, '^([0-9]{1,4}|[A-Za-z]+)([-/.]| +)([0-9]{1,2}|[A-Za-z]+)[-/., ]+([0-9]{1,4})([ T]|$)', ${group}))

-- name: clock_hour
CAST(nullif(regexp_extract(${t}, '(^|[ T])([0-9]{1,2}):', 2), '') AS INT)

-- name: hour
CASE regexp_extract(lower(${t}), '([ap])m$', 1) WHEN 'a' THEN ${clock} % 12 WHEN 'p' THEN ${clock} % 12 + 12 ELSE ${clock} END

-- name: date_order
CASE
  WHEN ${first} = '' THEN NULL
  WHEN ${first} >= 'a' THEN 'mdy'
  WHEN length(${first}) = 4 THEN 'ymd'
  WHEN ${second} >= 'a' OR ${mark} = '.' THEN 'dmy'
  ELSE nullif(${otherwise}, '')
END

-- name: date_part
CASE ${order} WHEN 'ymd' THEN ${ymd} WHEN 'dmy' THEN ${dmy} WHEN 'mdy' THEN ${mdy} END

-- name: whole
CAST(nullif(regexp_extract(${text}, '^[0-9]*', 0), '') AS INT)

-- name: year
${whole} + CASE WHEN ${whole} < 69 THEN 2000 WHEN ${whole} < 100 THEN 1900 ELSE 0 END

-- name: month
coalesce(${whole}, CAST(floor((instr('jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec', substr(${text}, 1, 3)) + 3) / 4) AS INT))

-- name: weekday
-- By counting days, in years that begin in March: date functions differ, and some fail on bad input.
CAST((1 + ${day} + floor((153 * ((${month} + 9) % 12) + 2) / 5)
  + ${year} + floor(${year} / 4) - floor(${year} / 100) + floor(${year} / 400)) % 7 + 1 AS INT)

-- name: year_from_march
${year} - if(${month} < 3, 1, 0)

-- name: is_no_date
(${t} <> '' AND NOT coalesce(
  if(${first} = '', ${hour} < 24 AND instr(${t}, ':') <= 3,
  ${month} BETWEEN 1 AND 12 AND ${day} BETWEEN 1 AND 31 AND coalesce(${hour}, 0) < 24), false))

-- name: numbered
CASE WHEN ${when} IS NOT NULL AND ${x} IS NOT NULL THEN concat(${prefix}, CAST(${x} AS STRING)) END

-- Arrays -----------------------------------------------------------------------------------------

-- name: names_items
LATERAL VIEW explode(${array}) ${alias} AS ${key}

-- name: names_items.duckdb
unnest(${array}) AS ${key}

-- name: vector_items
LATERAL VIEW posexplode(${array}) ${alias} AS ${key}, ${value}

-- name: vector_items.duckdb
generate_subscripts(${array}, 1) - 1 AS ${key}, unnest(${array}) AS ${value}

-- name: map_items
LATERAL VIEW explode(${array}) ${alias} AS ${key}, ${value}

-- name: map_items.duckdb
unnest(map_keys(${array})) AS ${key}, unnest(map_values(${array})) AS ${value}

-- name: pairs_items
LATERAL VIEW inline(${array}) ${alias} AS ${key}, ${value}

-- name: pairs_items.duckdb
struct_extract_at(unnest(${array}), 1) AS ${key}, struct_extract_at(unnest(${array}), 2) AS ${value}

-- name: is_present
${x} IS NOT NULL

-- name: starts_with
instr(${text}, ${prefix}) = 1

-- name: is_not_the_bias
NOT coalesce(${name} = ${bias} AND ${amount} = 1, false)

-- name: unless_named
CASE WHEN ${name} <> ${bias} THEN ${amount} END

-- name: item_name
regexp_extract(${item}, '^[^:]*', 0)

-- name: item_name.duckdb
if(contains(${item}, ':'), split_part(${item}, ':', 1), ${item})

-- name: item_value
substr(${item}, instr(${item}, ':') + 1)

-- name: item_amount
if(instr(${item}, ':') = 0, 1, ${number})

-- name: item_amount.duckdb
if(contains(${item}, ':'), ${number}, 1)

-- name: pair_amount
CASE WHEN ${x} IS NOT NULL THEN ${x} WHEN ${missing} THEN 0 END

-- name: bounded
CASE WHEN abs(${x}) <= ${limit} THEN ${single} END

-- name: array_text.spark
to_json(${array})

-- name: names_text.hive
array_join(${array}, '\002')

-- name: ids_text.hive
array_join(${array}, ',', 'null')

-- name: vector_text.hive
array_join(${array}, ',', 'null')

-- name: map_text.hive
concat(array_join(map_keys(${array}), '\002', 'null'), array_join(map_values(${array}), ',', 'null'))
