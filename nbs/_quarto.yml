project:
  type: website
  output-dir: _docs

format:
  html:
    # Bootstrap's own fonts and the browser's MathML: nothing is fetched from elsewhere.
    theme: default
    html-math-method: mathml
    css: styles.css
    filters: [short_docstrings.lua]
    toc: true
    grid:
      sidebar-width: 240px
      body-width: 1000px
      margin-width: 190px
    code-overflow: scroll

website:
  title: epo_nb
  description: Learn to decide from contrasts
  page-navigation: true
  search: true
  sidebar:
    style: floating
    collapse-level: 1

metadata-files: [sidebar.yml]
