site_name: surefit
strict: true
theme:
  name: readthedocs
  highlightjs: false
nav:
  - index.md
  - Guides:
      - guides/call-list.md
      - guides/automating.md
      - guides/price-range.md
      - guides/signing-off.md
      - guides/watching.md
  - certificate.md
  - goals.md
  - command-line.md
  - python.md
  - files.md
  - reasons-and-exports.md
  - selection.md
  - theory.md
  - goal-proofs.md
  - measure-proofs.md
  - bounds.md
  - tutorial.md
  - lab.md
  - api.md
  - performance.md
  - architecture.md
hooks:
  - docs/generate.py
exclude_docs: |
  *.py
  __pycache__/
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            heading_level: 3
            merge_init_into_class: true
