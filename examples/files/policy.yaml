rules:
  - id: read-notes
    decision: allow
    tools: [list_directory, read_text_file]
    when: resource.startsWith('notes/')
  - id: edit-notes
    decision: require_approval
    tools: [write_file]
    when: resource.startsWith('notes/')
