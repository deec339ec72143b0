#!/usr/bin/env bash
# The whole pipeline in Pig: run.sh FILES OUT [Pig's options], with absolute paths or URLs.
# PYTHON has hivemix, here and on every worker.
set -euo pipefail
files=${1:?name the folder of the contest files} out=${2:?name a folder to create}
options=("${@:3}")
: "${PYTHON:=python3}" "${SHARDS:=8}" "${EPOCHS:=3}"
here=$(cd "$(dirname "$0")" && pwd)
# The library's scripts import and ship their neighbours.
cd "$("$PYTHON" -c 'import pig_scripts; print(*pig_scripts.__path__)')"

step() {
    local parameters=()
    for pair in FILES="$files" OUT="$out" PYTHON="$PYTHON" SHARDS="$SHARDS" TASKS="$SHARDS" \
        SHARD_FEATURES="$out/shard_features" "${@:2}"; do parameters+=(-p "$pair"); done
    pig "${options[@]}" -logfile "${TMPDIR:-/tmp}" "${parameters[@]}" "$1"
}

step "$here/number.pig"
step "$here/load.pig"
step examples.pig DATA="$out/training" EXAMPLES="$out/dealt"
step "$here/weigh.pig"
for ((epoch = 1; epoch <= EPOCHS; epoch++)); do
    step ipm_epoch.pig EXAMPLES="$out/examples" OPTIONS="'-epoch $epoch'" \
        PREVIOUS="$out/model_$((epoch - 1))" MODEL="$out/model_$epoch"
done
step score.pig DATA="$out/test" MODEL="$out/model_$EPOCHS" PREDICTIONS="$out/predictions"
step "$here/submit.pig" HERE="$here"
