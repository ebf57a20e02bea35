// Puts many of ONNX's node tests through the library, in one process and on one ONNX Runtime worker, and prints a line
// of JSON for each. A case is a folder with model.onnx and its inputs in data/.
//
//   node_cases judge OPSET FOLDER...    the reference, the inferred types, and `verify` on the model or on its form in
//   OPSET node_cases convert OPSET FOLDER...  only the conversion
#include <iostream>
#include <nlohmann/json.hpp>

#include "assay/convert/onnx.h"
#include "assay/engines/catalogue.h"
#include "assay/interp/inference.h"
#include "assay/io/model_file.h"
#include "assay/run/run.h"

namespace assay {
namespace {

using nlohmann::json;

json described(const std::vector<Finding>& findings) {
  json list = json::array();
  for (const Finding& each : findings)
    list.push_back({{"rule", name_of(each.rule)}, {"message", each.message}, {"details", each.details}});
  return list;
}

json run_on_reference(const Path& model, const Path& output) {
  return described(
      running::run(
          {.model = model, .engine = "reference", .inputs = {.path = model.parent_path() / "data"}, .output = output})
          .findings);
}

// What follows from the inputs' types alone.
json inferred_types(const Path& file) {
  const Model model = io::load_model(file);
  for (Value* output : model.graph->outputs) {
    if (output->producer() != nullptr) output->type = {};
  }
  const interp::Inference inference(model, {});
  json result{{"conflicts", json::array()}, {"types", json::array()}};
  for (const auto& conflict : inference.conflicts()) result["conflicts"].push_back(conflict.error.what());
  for (const Value* output : model.graph->outputs) result["types"].push_back(inference.type_of(*output).to_text());
  return result;
}

json convert_case(const Path& folder, uint64_t opset) {
  const conversion::Options options{.model = folder / "model.onnx",
                                    .output = folder / "older.onnx",
                                    .inputs = {.path = folder / "data"},
                                    .opset = opset};
  const rewrite::Result result = conversion::convert_onnx(options).result;
  return {{"is_written", !result.written.empty()}, {"findings", described(result.findings)}};
}

json judge_case(const Path& folder, uint64_t opset, const std::shared_ptr<engines::Engine>& engine) {
  Path model = folder / "model.onnx";
  json result{{"reference", run_on_reference(model, folder / "out.npz")}, {"inferred", inferred_types(model)}};
  if (std::cmp_greater(opset_version(io::load_model(model).opsets, ""), opset)) {
    result["converted"] = convert_case(folder, opset);
    if (result["converted"]["is_written"] == false) return result;
    model = folder / "older.onnx";
    run_on_reference(model, folder / "older.npz");
  }
  const verify::Run run =
      verify::verify({.model = model, .inputs = {.path = folder / "data"}, .reproducers = "", .started = engine})
          .runs.at(0);
  result["verified"] = {{"nodes_judged", run.nodes_judged}, {"findings", described(run.findings)}};
  return result;
}

}  // namespace
}  // namespace assay

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): the test then fails, as it should
  using namespace assay;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const uint64_t opset = std::stoul(words.at(1));
  const std::shared_ptr<engines::Engine> engine = words[0] == "judge" ? engines::open({.name = "ort"}, {}) : nullptr;
  for (const std::string& folder : std::span(words).subspan(2)) {
    try {
      std::cout << (engine ? judge_case(folder, opset, engine) : convert_case(folder, opset)) << '\n';
    } catch (const Error& error) {
      std::cout << json{{"error", error.what()}} << '\n';
    }
  }
}
