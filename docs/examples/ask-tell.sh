#!/bin/bash
# Estimates E exp(X), for X ~ normal(0, 0.5), with jq as the model.
# It needs $ESTIMAND_URL and $ESTIMAND_TOKEN.
set -euo pipefail

# The token is passed through a pipe, because other users can read a command line.
call_api() {
    curl --silent --show-error --fail-with-body "$ESTIMAND_URL/v1/$1" "${@:2}" \
        --header @<(echo "Authorization: Bearer $ESTIMAND_TOKEN")
}

id=$(call_api jobs --data '{"model": "x ~ normal(0, 0.5); [x]", "evaluator": "client",
                       "method": "antithetic", "budget": 2000, "seed": 1}' | jq -r .id)

remaining=1
while ((remaining > 0)); do
    remaining=$(call_api "jobs/$id/ask" --data '{"count": 500}' |
        jq '{results: [.evaluations[] | {id, values: [.input[0] | exp]}]}' |
        call_api "jobs/$id/tell" --data @- | jq .remaining)
done

call_api "jobs/$id?wait=30" | jq '.result.outputs[0] | {estimate, mcse, interval}'
