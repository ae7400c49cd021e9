# `nox -s docs` builds the manual into site/. The pages also read as they are, in the repository.
site_name: kubesched
site_description: Write Kubernetes scheduler plugins in Python
use_directory_urls: false # So that the site opens from a folder, with no server.

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

hooks: [docs/_site/hooks.py]
exclude_docs: /_site/
not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The same anchors as on GitHub.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [sdk]
          options:
            docstring_style: null
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            preload_modules: [kubesched_testing]
            show_attribute_values: false
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            separate_signature: true

nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/filter-and-score.md
      - guides/count-the-pods.md
      - guides/gangs-and-queues.md
      - guides/time.md
      - guides/quota-and-preemption.md
      - guides/judge-a-policy.md
      - guides/deploy.md
      - guides/why-pending.md
  - Writing a plugin:
      - cycle.md
      - api.md
      - planning.md
      - caching.md
      - testing.md
      - limits.md
      - from-tinygo.md
  - Commands:
      - running.md
      - stock.md
      - simulate.md
      - building.md
      - extender.md
      - deploying.md
  - Reference:
      - reference/kubesched.md
      - reference/helpers.md
      - reference/klog.md
      - reference/v1.md
      - reference/testing.md
      - reference/strategies.md
  - Background:
      - performance.md
      - architecture.md
      - abi.md
      - repository/RATIONALE.md
      - repository/CHANGELOG.md
