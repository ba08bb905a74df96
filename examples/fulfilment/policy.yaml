rules:
  - id: read-orders
    decision: allow
    tools: [get_order]
  - id: refund-delivered-orders
    decision: require_approval
    tools: [refund_order]
    when: facts.status == 'delivered' && facts.refundedCents == 0
