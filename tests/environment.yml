# What only the tests need: a real sshd, Graphviz, shells, a Vulkan driver, Kubernetes' API server, Firefox,
# and the tools to build the worker for a board and to run it there.
name: assay-tests
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openssh 10.*
  - graphviz 14.*
  - zsh 5.*
  - curl 8.*
  - fish 4.*
  - mesa-lavapipe 26.*
  - libvulkan-loader 1.*
  - kubernetes-server 1.34.*
  - etcd 3.4.*
  - firefox
  - geckodriver
  - gtk3
  - alsa-lib
  - gxx_impl_linux-aarch64 15.*
  - sysroot_linux-aarch64 2.28.*
  - qemu-execve-aarch64 10.*
  # perf_analyzer needs a newer C library than many systems have, and is run on these.
  - sysroot_linux-64 2.39.*
  - libstdcxx
  - openssl 3.*
  - libzlib
