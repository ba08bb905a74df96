known: ["@atlas.com"] # The company's own mail domain.
rules:
  - { id: all, decision: allow }
