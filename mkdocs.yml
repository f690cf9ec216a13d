site_name: nearstat
site_description: Exact, fast nearest-neighbour statistics
theme:
  name: readthedocs
  highlightjs: false
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            show_root_heading: true
            show_source: false
            separate_signature: true
            show_overloads: false
            show_signature_annotations: false
            line_length: 80
            show_bases: false
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
nav:
  - index.md
  - tutorial.md
  - recipes.md
  - Guide:
      - tables.md
      - rows.md
      - search.md
      - regression.md
      - classification.md
      - choosing.md
      - density.md
      - information.md
      - series.md
      - outliers.md
      - gaps.md
      - clusters.md
      - plotting.md
      - scale.md
      - migrating.md
      - cpp.md
      - flights.md
  - Reference:
      - api.md
      - theorems.md
      - accuracy.md
      - benchmarks.md
      - changelog.md
  - Development:
      - architecture.md
      - contributing.md
