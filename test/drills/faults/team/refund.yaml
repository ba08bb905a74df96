agent: support
objective: Refund the order
input: { order: "order-{{id}}" }
