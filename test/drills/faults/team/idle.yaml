agent: support
objective: Write nothing
