site_name: nd4py
site_dir: build/site
theme:
  name: readthedocs
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - Tutorial:
      - tutorial/first-steps.md
      - tutorial/first-model.md
  - Guides:
      - guides/arrays.md
      - guides/numpy.md
      - guides/exchange.md
      - guides/linalg.md
      - guides/random.md
      - guides/graphs.md
      - guides/nn.md
      - guides/training.md
      - guides/importing.md
      - guides/distributed.md
      - guides/op-objects.md
      - guides/c-api.md
  - Reference:
      - reference/functions.md
      - reference/ops.md
      - reference/from-nd4j.md
      - reference/ndg-format.md
      - reference/accuracy.md
      - reference/limits.md
      - reference/performance.md
  - Internals:
      - architecture.md
      - extending.md
