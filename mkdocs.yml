site_name: picklable_transforms
strict: true
hooks: [docs/site_hooks.py]
exclude_docs: |
  /*.py
  __pycache__/
theme: readthedocs
extra_css: [site.css]
plugins: [search]
markdown_extensions:
  - toc: { permalink: true }
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start: README.md
  - Installation: installation.md
  - Migration guide: migration_guide.md
  - Workers:
      - run.md
      - diagnosis.md
      - codemod.md
      - workers.md
      - handles.md
  - Transforms:
      - augment.md
      - transforms.md
      - lambdas.md
  - Reference:
      - Commands: reference/commands.md
      - Functions and helpers: reference/tools.md
      - Augment's classes: reference/augment.md
      - Augment's names from torchvision: reference/torchvision.md
      - Detection: reference/detection.md
      - Points: reference/points.md
      - Vision: reference/vision.md
  - Project:
      - benchmarks.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
