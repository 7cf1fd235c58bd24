# Builds and tests gpuproc without root, on HDF5 2.x. An nvcc on PATH adds the CUDA back end.
#
#   conda env create -f environment.yml && conda activate gpuproc
#   cmake -S . -B build -G Ninja && cmake --build build
name: gpuproc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - hdf5>=2
  - libdeflate
  - cli11
  - spdlog
  - nlohmann_json
  - libboost-devel
  - eigen
  - howardhinnant_date
  - openblas
  - libgdal-core
  - libsndfile
  - cairo
  - libpng
  - fonts-conda-forge
  # Cairo's pkg-config file asks for these.
  - expat
  - freetype
  - glib
  - xorg-xorgproto
  - zlib
  # For `pip install .`
  - pip
  # For the tests.
  - gtest
  - gmock
  - pytest
  - pytest-xdist
  - h5py
  - numpy
  - scipy
  - xarray
  - h5netcdf
  - netcdf4
  - pillow
