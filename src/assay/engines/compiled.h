#pragma once

#include "assay/engines/engine.h"
#include "worker/message.h"

// The files that engines compile a model into.
namespace assay::engines {

// By the file's ending. Empty for any other file.
std::string_view engine_for_file(const Path& path);

// Takes the option model= if it names an ONNX file. A compiled one is left for the engine.
std::string take_other_model(Spec& spec);

// The engines of a command, each with the compiled file if there is one. By default that file's engine, or else ort.
std::vector<std::string> with_compiled_file(std::vector<std::string> spec_strings, const Path& file);

class Compiled {
 public:
  // Throws unless the file is that engine's.
  Compiled(const Path& path, const std::string& engine);

  // An IR is sent with those of the `inner` tensors that it has as further outputs.
  wire::Message& add_to(wire::Message& message, const std::vector<std::string_view>& inner = {}) const;

 private:
  std::string_view format_;
  Bytes content_;
  Bytes weights_;
};

}  // namespace assay::engines
