rules:
  - { id: anything, decision: allow }
  - { id: no-large-payments, decision: deny, tools: [pay], when: amount != null && amount > 100 }
