rules:
  - { id: mail, decision: allow, agents: [mailroom] }
