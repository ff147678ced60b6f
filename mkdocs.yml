site_name: deciban
docs_dir: build/pages
site_dir: build/site
use_directory_urls: false

theme:
  font: false  # The default would fetch fonts from another host.
  features: [navigation.sections, navigation.footer, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: black}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: black}

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/build.py:Doctests]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - few-labels.md
      - labelling.md
      - credit.md
      - databases.md
      - mail.md
      - targets.md
      - attributing.md
      - teaching.md
  - Working with a model:
      - explaining.md
      - evaluating.md
      - deciding.md
      - familiarity.md
      - report.md
      - drift.md
      - updating.md
      - serving.md
      - exporting.md
      - clusters.md
  - Reference:
      - commands.md
      - api.md
      - glossary.md
      - files.md
      - data.md
      - models.md
      - tuning.md
      - words.md
      - families.md
      - reasoning.md
      - authorship.md
      - model-file.md
      - benchmarks.md
      - changelog.md
  - Contributing:
      - How to contribute: contributing.md
      - architecture.md
