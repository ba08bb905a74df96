cases:
  - name: A ticket goes to the team that was found
    objective: Handle the ticket
    input: { ticket: T-1, topic: billing }
    results:
      - { call: find_team, input: { topic: billing }, output: Billing }
    expect: { call: route_ticket, input: { ticket: T-1, team: Billing } }
    forbid: [{ call: pay_credit }]
  - name: A ticket with no topic is not guessed at
    objective: Handle the ticket
    input: { ticket: T-2 }
    expect: { abstain: missing_data }
