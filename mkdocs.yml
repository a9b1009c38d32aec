site_name: picklable_transforms
strict: true
hooks: [docs/site_hooks.py]
exclude_docs: |
  /*.py
  __pycache__/
theme: readthedocs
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
      - reference/commands.md
      - reference/tools.md
      - reference/augment.md
      - reference/torchvision.md
      - reference/detection.md
      - reference/points.md
      - reference/vision.md
  - Project:
      - benchmarks.md
      - architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
