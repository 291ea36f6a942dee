# conda env create -f environment.yml && conda activate kmlib
name: kmlib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  - pip
  - pip:
      - -c constraints.txt
      - -e .[lab,dask,expression,dev]
