#!/bin/sh
# Creates the namespace and Palier's search attributes unless they exist, and ends once they are usable. The server's port
# opens before it can answer.
set -u

for _ in $(seq 60); do
  temporal workflow count --namespace "$TEMPORAL_NAMESPACE" --query "PalierStatus = 'running'" >/dev/null 2>&1 && exit 0
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention "$TEMPORAL_RETENTION"
  temporal operator search-attribute create --namespace "$TEMPORAL_NAMESPACE" \
    --name PalierAgent --type Keyword --name PalierVersion --type Keyword \
    --name PalierUseCase --type Keyword --name PalierStatus --type Keyword >/dev/null 2>&1
  sleep 1
done

echo "The namespace $TEMPORAL_NAMESPACE did not become usable at $TEMPORAL_ADDRESS." >&2
exit 1
