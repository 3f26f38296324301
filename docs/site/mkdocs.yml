# Build with: mkdocs build --strict -f docs/site/mkdocs.yml
# MkDocs does not accept its configuration file directly in docs_dir.
site_name: ULTRON
docs_dir: ..
site_dir: ../../build/docs
exclude_docs: |
  /site/*
  !/site/style.css
extra_css: [site/style.css]
hooks: [references.py]

theme:
  name: readthedocs
  highlightjs: false # it would be loaded from a CDN

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_attribute_values: false
            show_labels: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            inherited_members: true
            members_order: source
            filters: ["!^_"]

markdown_extensions: [pymdownx.superfences]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

# A new page needs a line here and a link in README.md's Manual table.
nav:
  - Overview: index.md
  - tutorial.md
  - Guides:
      - assistants.md
      - workbench.md
      - lessons.md
      - replay.md
      - capture.md
      - distilling.md
      - curation.md
      - projects.md
      - redaction.md
      - delivery.md
      - triggers.md
      - recall.md
      - history.md
      - evaluation.md
      - exchange.md
      - documents.md
      - team.md
      - sync.md
      - erasure.md
      - console.md
      - usage.md
      - analytics.md
      - router.md
      - orchestrator.md
      - detectors.md
  - Reference:
      - commands.md
      - python.md
      - configuration.md
      - views.md
      - memory.md
      - clients.md
      - privacy.md
  - Design:
      - architecture.md
      - benchmarks.md
      - contributing.md
      - panels.md
