#!/bin/sh
# Creates the namespace unless it exists, and ends once it is usable. The server's port opens before it can answer.
set -u

for _ in $(seq 60); do
  temporal workflow count --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 && exit 0
  temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1 ||
    temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention "$TEMPORAL_RETENTION"
  sleep 1
done

echo "The namespace $TEMPORAL_NAMESPACE did not become usable at $TEMPORAL_ADDRESS." >&2
exit 1
