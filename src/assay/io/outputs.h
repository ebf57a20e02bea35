#pragma once

#include <string>

#include "assay/base/bytes.h"

// The one rule for what assay writes. A command claims each of its files before it starts to work, and a claim throws
// if the file cannot be written, or if writing it would harm what the user has:
// - a file that the call reads, or another of its outputs;
// - a file that a model keeps its weights in;
// - a model, unless the output is a model too;
// - where the user did not name the file, anything but assay's own unchanged work.
// Folders of results are in base/written.h.
namespace assay::io {

enum class NamedBy : uint8_t { kUser, kAssay };

// Claims a text or image file. `flag` is the option that named it.
void claim_report(const Path& path, const std::string& flag);

void claim_tensors(const Path& path, NamedBy named_by);

void claim_model(const Path& path, NamedBy named_by);

// The file beside `model` that will hold its weights. One that is there may be replaced only if it belongs to the model
// that is at that path now, and to no other.
void claim_side_file(const Path& side_file, const Path& model);

// Calls claim_model(), and claim_side_file() if needed. Returns the path to write: `given`, or `usual` if that is
// empty.
Path claim_onnx(const Path& given, const Path& usual, bool has_data_file);

// The file that save_model() puts a model's weights in.
inline Path data_file_for(const Path& model) { return model.string() + ".data"; }

// The file beside OpenVINO's IR.
inline Path weights_of_ir(Path xml) { return xml.replace_extension(".bin"); }

}  // namespace assay::io
