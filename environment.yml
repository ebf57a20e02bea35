# The C++ toolchain and libraries. `make` installs them into .toolchain/.
name: assay
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Compiler. The sysroot sets the oldest glibc that the wheel runs on.
  - gxx 15.*
  - sysroot_linux-64 2.28.*
  - cmake 4.*
  - ninja 1.*
  - ccache 4.*
  - mold 2.*
  - patchelf 0.*
  - nodejs 24.*  # builds the viewer
  # Libraries
  - libprotobuf 7.35.*
  - libhwy 1.4.*
  - tbb-devel 2023.*
  - mimalloc 3.*
  - cli11 2.7.*
  - nlohmann_json 3.12.*
  - toml11 4.4.*
  - pugixml 1.15.*
  - inja 3.5.*
  - libzip 1.*
  - libpng 1.6.*
  - libjpeg-turbo 3.*
  - libexif 0.6.*  # LGPL, so it must stay a shared library
  - zlib 1.*
  - re2 2025.*
  - openssl 3.*
  - libboost-headers 1.91.*
  # For its C header. The library itself is loaded at run time.
  - onnxruntime-cpp 1.24.2.* *cpu
  # Tests and linters
  - gtest 1.18.*
  - clang-tools 22.*
  - clang-22  # for the headers that clang-tidy needs
  - python 3.12.*
  - pip
