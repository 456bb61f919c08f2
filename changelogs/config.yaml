---
title: gpufleet.node
changes_file: changelog.yaml
changes_format: combined
notesdir: fragments
keep_fragments: false
ignore_other_fragment_extensions: true
changelog_nice_yaml: true
changelog_sort: version_reversed
prelude_section_name: release_summary
prelude_section_title: Summary
sections:
  - [major_changes, What you gain]
  - [breaking_changes, Before you upgrade]
  - [removed_features, Removed]
  - [minor_changes, Smaller changes]
  - [bugfixes, Fixed]
output:
  - {file: CHANGELOG.md, format: md}
