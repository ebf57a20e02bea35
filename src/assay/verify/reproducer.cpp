#include "assay/verify/reproducer.h"

#include <array>
#include <cctype>

#include "assay/base/error.h"
#include "assay/io/model_file.h"
#include "assay/io/value_file.h"
#include "assay/ir/cut_out.h"

namespace assay::verify {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestName = 80;

void write_folder(const Path& folder, const Model& model, const Evidence& evidence) {
  const Path data = folder / "test_data_set_0";
  std::error_code error;
  fs::create_directories(data, error);
  if (error) bad_input("cannot create {}: {}", data.string(), error.message());

  // The model is removed first and written last, so a folder that has one is whole.
  fs::remove(folder / "model.onnx", error);
  const std::vector<Value*>& inputs = model.graph->inputs;
  for (size_t stale = inputs.size(); fs::remove(data / text("input_{}.pb", stale), error);) ++stale;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = inputs[i]->name;
    io::save_value({name, evidence.inputs.at(name)}, inputs[i]->type, data / text("input_{}.pb", i));
  }
  io::save_value({evidence.output.name, evidence.right_value}, model.graph->outputs[0]->type, data / "output_0.pb");
  io::save_model(model, folder / "model.onnx");
}

}  // namespace

// A node's name is untrusted, so only letters and digits of it reach the path.
Path Reproducers::fresh_folder(std::string_view name) {
  std::string safe;
  for (const char c : name) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (is_plain || (!safe.empty() && safe.back() != '_')) safe += is_plain ? c : '_';
  }
  if (safe.size() > kLongestName) safe.erase(0, safe.size() - kLongestName);
  if (safe.empty()) safe = "node";
  std::string unique = safe;
  for (int copy = 2; !used_.insert(unique).second; ++copy) unique = text("{}-{}", safe, copy);
  return root_ / unique;
}

void Reproducers::write(Finding& finding, std::string_view name, const Evidence& evidence) {
  if (root_.empty()) return;
  const auto type_of = [&](const Value& value) {
    return type_holding(value, &value == &evidence.output ? evidence.right_value : evidence.inputs.at(value.name));
  };
  const Model part =
      cut_out(model_, {.nodes = evidence.nodes,
                       .outputs = std::array{&evidence.output},
                       .type_of = type_of,
                       .is_overridden = [&](const Value& v) { return evidence.inputs.contains(v.name); }});
  const Path folder = fresh_folder(name);
  try {
    write_folder(folder, part, evidence);
    finding.reproducer = folder;
  } catch (const Error& error) {
    finding.details.push_back(text("no reproducer was written: {}", error.what()));
  }
}

}  // namespace assay::verify
