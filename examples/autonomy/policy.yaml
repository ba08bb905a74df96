rules:
  - { id: desk-work, decision: allow, agents: [triage] }
categories:
  # A misrouted ticket costs little, so these bounds are wide. The defaults are 20%, 5% and 1%.
  routing:
    maxErrorRate: { draft: 0.4, approval: 0.2, auto: 0.1 }
    review: { sample: 0.25 }
  payment:
    maxErrorRate: { draft: 0.4, approval: 0.2 }
    maxTier: approval
