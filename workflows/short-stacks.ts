// The SDK takes a stack trace at every promise that a workflow makes, for the "call stack" view of Temporal's UI. That
// is a third of what this workflow costs to run and to replay, and `task show` says more. An error still names the line
// that threw it. This runs once, before the sandbox freezes `Error`.
Error.stackTraceLimit = 1;
