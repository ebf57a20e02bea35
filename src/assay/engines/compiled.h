#pragma once

#include "assay/engines/descriptor.h"
#include "worker/message.h"

// The files that engines compile a model into.
namespace assay::engines {

// These go by the file's ending. For any other file the first is empty and the second null.
std::string_view engine_for_file(const Path& path);
const FileFormat* format_of_file(const Path& path);

// Where a compiled file has its weights, if its format keeps them apart. Else empty.
Path weights_file_of(const Path& path);

// The endings of all the files that an engine runs.
std::vector<std::string> endings_of(const EngineDescriptor& engine);

// The formats and languages of all engines, as `convert --to` takes them.
std::vector<std::string> conversion_targets();

// Takes the option model= if it names an ONNX file. A compiled one is left for the engine.
std::string take_other_model(Spec& spec);

// The engines of a command, each with the compiled file if there is one. With none named, the file's or the default.
std::vector<std::string> with_compiled_file(std::vector<std::string> spec_strings, const Path& file);

class Compiled {
 public:
  // Throws unless the file is that engine's.
  Compiled(const Path& path, const std::string& engine);

  // If its format allows, the file is sent with the `inner` tensors that it has as further outputs.
  wire::Message& add_to(wire::Message& message, const std::vector<std::string_view>& inner = {}) const;

 private:
  const FileFormat* format_;
  Bytes content_;
  Bytes weights_;
};

}  // namespace assay::engines
