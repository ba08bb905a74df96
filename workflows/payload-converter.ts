import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/** Anyone who reaches Temporal can signal, and a payload that cannot be decoded would wedge the workflow for good. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload<Value>(payload: Payload): Value {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return undefined as Value;
    }
  },
};
