site_name: nbgpu
site_description: Run CUDA, HIP, OpenCL C and Numba kernels in Jupyter, with or without a GPU
strict: true
exclude_docs: /hooks/
watch: [README.md, notebooks]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # Its fonts would come from another host.
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      primary: blue grey
      toggle: { icon: material/weather-night, name: Dark theme }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      primary: blue grey
      toggle: { icon: material/weather-sunny, name: Light theme }
extra_css: [manual.css]
extra:
  polyfills: [iframe-worker.js]  # Under this name it takes the place of one from another host.

markdown_extensions:
  - def_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

hooks: [docs/hooks/repository.py, docs/hooks/reference.py]
plugins:
  - offline  # The pages and their search work from a folder.
  - search:
      separator: '[\s\-.,:;()\[\]<>%`"/=]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_", "^__(call|getitem)__$"]
            inherited_members: true
            members_order: source
            line_length: 100
            separate_signature: true
            show_bases: false
            show_labels: false
            show_signature_annotations: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
            show_attribute_values: false

nav:
  - Start: index.md
  - Course: []  # docs/hooks/repository.py lists the lessons here.
  - Guide:
      - devices.md
      - remote.md
      - selftest.md
      - magics.md
      - python.md
      - panel.md
      - errors.md
      - checker.md
      - tracing.md
      - profiler.md
      - forecast.md
      - tuning.md
      - porting.md
      - projects.md
      - compare.md
      - programs.md
      - opencl-programs.md
      - streams.md
      - builds.md
      - moving.md
      - pytorch.md
      - teaching.md
  - Languages:
      - languages.md
      - opencl.md
      - numba.md
      - architectures.md
      - grids.md
      - ptx.md
      - libraries.md
      - thrust.md
  - Reference:
      - reference/functions.md
      - reference/classes.md
      - reference/errors.md
      - reference/learn.md
      - reference/commands.md
      - cards.md
      - limits.md
      - glossary.md
  - Project:
      - verification.md
      - performance.md
      - engine.md
      - development.md
