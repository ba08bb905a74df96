rules:
  - { id: refunds, decision: allow, tools: [refund] }
