rules:
  # A child may do only what each of its ancestors may, so the lead is named here too.
  - id: read-the-notes
    decision: allow
    agents: [lead, researcher]
    tools: [search_notes, read_note]
  - id: lead-the-team
    decision: allow
    agents: [lead]
    tools: [delegate, wait_for_tasks]
