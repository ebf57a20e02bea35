#include "assay/verify/report/reproducer.h"

#include <algorithm>
#include <ranges>

#include "assay/base/written.h"
#include "assay/interp/reference.h"
#include "assay/io/model_file.h"
#include "assay/io/tensor_file.h"
#include "assay/io/test_data.h"
#include "assay/kernels/whole.h"

namespace assay::verify {
namespace {

using kernels::Vec;

// No name from the model is in it: tensors go by position.
constexpr std::string_view kScript =
    R"("""Runs {1} and compares one output with the right values. It exits with 1 if they differ."""

import os
import sys
from pathlib import Path

import numpy as np


{0}

here = Path(__file__).resolve().parent
data = np.load(here / "data.npz")
got = run(str(here / "{1}"), [data[f"input_{{i}}"] for i in range({2})])[{3}]
right, bar = data["right"], data["bar"]  # `bar` is the most that rounding explains
if got.shape != right.shape:
    sys.exit(f"wrong: the shape is {{got.shape}}, and should be {{right.shape}}")
wrong = (got != right) & ((got == got) | (right == right))
if bar.any():
    with np.errstate(invalid="ignore"):
        wrong &= ~(np.abs(got.astype(float) - right) <= bar)
for at in np.argwhere(wrong)[:5].tolist():
    print(f"at {{at}} the engine has {{got[tuple(at)]}}, and should have {{right[tuple(at)]}}")
print(f"wrong: {{wrong.sum()}} of {{wrong.size}} values" if wrong.any() else "right")
sys.exit(int(wrong.any()))
)";

bool is_in_numpy(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  return is_numeric(dtype) && bits_of(dtype) >= (is_float(dtype) ? 16 : 8) && dtype != DType::kBfloat16;
}

// A fault that no single value shows would make the script say "right".
bool can_script(const VerifyContext& context, const Mismatch& mismatch) {
  const numerics::Comparison& c = mismatch.comparison;
  return !context.engine().python.empty() && (c.outside > 0 || c.excused > 0 || c.has_wrong_type) &&
         is_in_numpy(mismatch.expected.rounded()) &&
         std::ranges::all_of(mismatch.part.inputs | std::views::values, is_in_numpy);
}

void write_script(const VerifyContext& context, const Mismatch& mismatch, const Model& run, std::string_view file,
                  const OutputFolder& folder) {
  io::TensorSet data;
  for (const Value* input : run.graph->inputs)
    data.push_back({text("input_{}", data.size()), mismatch.part.inputs.at(input->name)});
  const size_t inputs = data.size();
  const Estimate& expected = mismatch.expected;
  Tensor bar = Tensor::zeros(DType::kFloat64, {});
  if (expected.variance) {
    // The right values are stored rounded. A second look may have widened the worst value's bar, and so all.
    const double unit = is_float(expected.dtype) ? format_of(expected.dtype).unit_roundoff() : 0;
    const double own = std::sqrt(expected.variance_at(mismatch.comparison.worst));
    const double widening =
        mismatch.comparison.outside > 0 && own > 0 ? std::max(mismatch.comparison.worst_deviation / own, 1.0) : 1;
    bar = kernels::combine(expected.variance, expected.values, [&](const Vec& v, const Vec& y) {
      return sqrt(v) * (kBar * widening) + sqrt(add_square(0, unit * unit, y));
    });
  }
  data.push_back({"right", expected.rounded()});
  data.push_back({"bar", bar});
  io::save_tensors(data, folder.place_of("data.npz"));
  write_file(folder.place_of("reproduce.py"), text(kScript, context.engine().python, file, inputs, mismatch.output));
}

std::vector<Tensor> right_outputs(const Model& model, const TensorMap& inputs) {
  return {std::from_range, interp::run_reference(model, inputs) | std::views::transform(&Estimate::rounded)};
}

std::vector<Tensor> right_outputs(const Mismatch& mismatch) {
  if (mismatch.part.outputs.size() == 1 && !mismatch.grid) return {mismatch.expected.rounded()};
  return right_outputs(*mismatch.part.model, mismatch.part.inputs);
}

// `fill` writes the folder's files, and says what there is beside the model.
void write_folder(const Part& part, const Reproducers& reproducers, std::string_view name, Finding& finding,
                  const std::function<std::string_view(const OutputFolder&)>& fill) {
  if (reproducers.folder.empty()) return;
  try {
    const Path path = io::fresh_test_folder(reproducers.folder, name, reproducers.taken);
    OutputFolder folder(path, OutputFolder::Kind::kReproducer);
    const std::string_view content = fill(folder);
    folder.commit();
    finding.reproducer = path;
    const std::string count = std::to_string(part.nodes.size());
    const bool starts_with_vowel = count.starts_with('8') || count == "11" || count == "18";
    finding.reproducer_content = text("{} {}-node model{}", starts_with_vowel ? "an" : "a", count, content);
  } catch (const Error& error) {
    finding.details.push_back(text("no reproducer was written: {}", error.what()));
  }
}

}  // namespace

void write_reproducer(const VerifyContext& context, const Mismatch& mismatch, const Reproducers& reproducers,
                      std::string_view name, Finding& finding) {
  write_folder(mismatch.part, reproducers, name, finding, [&](const OutputFolder& folder) {
    io::save_test_data(*mismatch.part.model, mismatch.part.inputs, right_outputs(mismatch), folder);
    const std::optional<Model> run = engine_version(context, mismatch.part);
    const bool is_other = context.engine_model.graph != context.model.graph;
    const std::string_view file = is_other ? "other.onnx" : "model.onnx";
    if (run && is_other) io::save_model(*run, folder.place_of(file));
    if (!run || !can_script(context, mismatch)) return ", its inputs and the right outputs";
    write_script(context, mismatch, *run, file, folder);
    return " and a script that shows it, ready for a bug report";
  });
}

void write_reproducer(const Part& part, const TensorMap* earlier, const Reproducers& reproducers, Finding& finding) {
  write_folder(part, reproducers, steps_of(part.nodes)[0]->label, finding, [&](const OutputFolder& folder) {
    const Model& model = *part.model;
    const TensorMap& first = earlier != nullptr ? *earlier : part.inputs;
    io::save_test_data(model, first, right_outputs(model, first), folder);
    if (earlier == nullptr) return ", its inputs and the right outputs";
    io::save_test_set(*model.graph, part.inputs, right_outputs(model, part.inputs), folder, "test_data_set_1");
    return ", and two sets of inputs to run in turn, with the right outputs";
  });
}

}  // namespace assay::verify
