#!/usr/bin/env bash
# Print the whole pipeline as one HiveQL script: script.sh FILES OUT > kdd2012.hql
# PYTHON has hivemix, here and on every worker. DATABASE is created, to hold the tables.
set -euo pipefail
files=${1:?name the folder that load.hql describes} out=${2:?name a folder for the submission}
: "${PYTHON:=python3}" "${SHARDS:=8}" "${EPOCHS:=3}" "${DATABASE:=kdd2012}"
here=$(dirname "$0")
udfs=$("$PYTHON" -c 'import hive_udfs; print(*hive_udfs.__path__)')

step() {
    for variable in "${@:2}"; do echo "SET hivevar:$variable;"; done
    cat "$1"
}

echo "CREATE DATABASE $DATABASE;"
echo "USE $DATABASE;"
step "$here/load.hql" files="$files"
step "$udfs/examples.hql" data=training shards="$SHARDS" examples=dealt shard_features=shard_features
step "$here/weigh.hql"
for ((epoch = 1; epoch <= EPOCHS; epoch++)); do
    step "$udfs/ipm_epoch.hql" examples=examples python="$PYTHON" options="-epoch $epoch" \
        previous="model_$((epoch - 1))" model="model_$epoch"
done
step "$udfs/score.hql" data=test model="model_$EPOCHS" predictions=predictions
step "$here/submit.hql" out="$out"
