#pragma once

#include <string>
#include <vector>

#include "assay/base/finding.h"
#include "assay/io/external_data.h"
#include "assay/ir/graph.h"

namespace assay::io {

// Reads a binary ONNX file, or ONNX's text format (.onnxtxt, .onnxtext or .txt). Weights are mapped.
// With `absences`, a binary model opens without its data files, to be looked at and not to be run or saved.
Model load_model(const Path& path, Absences* absences = nullptr);

// Loads a model and sorts it with put_in_order(), whose findings are added to `findings`. Errors name the file.
Model load_in_order(const Path& path, std::vector<Finding>* findings = nullptr);

bool has_text_ending(const Path& path);

// Whether any of its weights are mapped from another file than its own.
bool has_external_data(const Model& model);

// Where the model expects its data files, beside the path as it is spelt.
std::vector<Path> data_files_of(const Path& path);

// Writes the text format for the same endings. The weights go to `path`.data if asked, or if the model passes
// protobuf's 2 GB. Gives the files that it wrote.
std::vector<Path> save_model(const Model& model, const Path& path, bool external_data = false);

// Replaces the file that the model was read from. Other models may share its data files, so those stay as they are,
// and the new file refers to them. A link is replaced, and what it points to is left alone.
void save_in_place(const Model& model, const Path& path);

// A model for an engine to load from memory. With `refers_to_files`, large weights stay in the files that they are
// mapped from, which the message refers to as external data by their names, without their folders.
struct PackedModel {
  std::string message;
  std::vector<Path> files;
};

PackedModel pack_model(const Model& model, bool refers_to_files);

}  // namespace assay::io
