tasks:
  - id: gas
    agent: researcher
    objective: Study gas
    input: { topic: gas }
  - id: electric
    agent: researcher
    objective: Study electric
    input: { topic: electric }
  - id: summary
    agent: synthesiser
    objective: Sum up the findings
    after: [gas, electric]
