// resave IN OUT [external]: reads a model and writes it again.
#include <cstdio>

#include "assay/io/model_file.h"

int main(int argc, char** argv) {
  try {
    if (argc >= 3) assay::io::save_model(assay::io::load_model(argv[1]), argv[2], argc > 3);
    return argc >= 3 ? 0 : 2;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 2;
  }
}
