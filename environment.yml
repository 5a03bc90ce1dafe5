# conda env create --file environment.yml && conda activate hproto && make test book
name: hproto
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - make
  - pytorch>=2.11
  - torchvision>=0.26
  - jupyter-book>=1.0.4,<2
  - jupytext>=1.16
  - papermill>=2.6
  - ipykernel
  - numpy
  - openpyxl
  - pandas
  - pillow
  - pyyaml
  - scikit-learn
  - seaborn
  - pip:
      # This also brings what conda-forge lacks: sphinx-exercise and sphinx-mathjax-offline.
      - --editable .[dev]
