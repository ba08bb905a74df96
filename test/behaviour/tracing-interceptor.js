import { workflowInfo } from '@temporalio/workflow';

export const interceptors = () => ({
  inbound: [{ execute: async (input, next) => `${await next(input)} in ${workflowInfo().workflowType}` }],
});
