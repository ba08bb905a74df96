rules:
  - id: read-and-draft
    decision: allow
    tools: [get_order, draft_reply]
    when: resource.startsWith('orders/')
  - id: move-pending-orders
    decision: allow
    tools: [change_address]
    when: facts.status == 'pending'
  - id: refund-delivered-orders
    decision: require_approval
    tools: [refund_order]
    when: facts.status == 'delivered' && facts.refundedCents == 0
  - id: no-large-refunds
    decision: deny
    tools: [refund_order]
    when: amount > 50000
    reason: Refunds over 500.00 go to the finance team.
caps:
  - { id: daily-refunds, tools: [refund_order], calls: 50, amount: 500000 }
