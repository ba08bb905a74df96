rules:
  - id: read-charges
    decision: allow
    tools: [list_charges]
  - id: refund-once
    decision: require_approval
    tools: [refund_charge]
    when: facts.refunded == false && amount <= 10000
