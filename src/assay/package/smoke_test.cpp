#include <nlohmann/json.hpp>

#include "assay/engines/catalogue.h"
#include "assay/io/template.h"
#include "assay/io/test_data.h"
#include "assay/package/parts.h"

namespace assay::package {
namespace {

constexpr auto kSmokeScript = R"sh(#!/bin/sh
# Holds the served model to the reference. After the URL may come ,token_file=PATH
cd "$(dirname "$0")/.."
exec assay verify {{ model }} --inputs smoke/test_data_set_0 --reproducers "" \
  --engine "kserve:name={{ name }},profile={{ profile }},url=${1:-http://localhost:8000}"
)sh";

std::vector<Tensor> expected_outputs(const Draft& draft, std::span<const Tensor> engines_outputs) {
  try {
    const std::unique_ptr<engines::Engine> reference = engines::open({.name = "reference"}, {});
    return reference->load(draft.work.model)->run(draft.work.feeds);
  } catch (const Error& error) {
    draft.warn({.rule = Rule::kSmokeOutputsUnchecked,
                .message = "the smoke test's outputs are the engine's own, since the reference cannot run the model",
                .details = {error.what()},
                .help = "they show only that the served model agrees with this machine"});
    return {std::from_range, engines_outputs};
  }
}

}  // namespace

void write_smoke_test(const Draft& draft, const std::string& model, std::span<const Tensor> engines_outputs) {
  const Report& report = draft.report;
  io::save_test_set(*draft.work.model.graph, draft.work.feeds, expected_outputs(draft, engines_outputs), draft.folder,
                    "smoke/test_data_set_0");
  draft.report.files.emplace_back("smoke/test_data_set_0/");

  // NVIDIA's GPUs use TF32 by default.
  engines::Spec spec = engines::Spec::parse(report.spec);
  const bool is_tf32 = accelerator_of(spec) == engines::Accelerator::kNvidiaGpu && spec.take("tf32") != "off";
  std::string profile = is_tf32 ? "tf32" : "float32";
  if (report.needs.is_measured) profile = report.engine.profile.name;
  if (!is_profile_name(profile) && !spec.options.contains("profile"))
    throw Error(Cause::kBadInput, text("a smoke test cannot be held to {}", profile), "describe it with profile=FILE");
  if (const std::string own = spec.take("profile"); !own.empty()) {
    profile = is_profile_name(own) ? own : "smoke/profile.toml";
    if (!is_profile_name(own)) draft.write(profile, Bytes::map(own).view());
  }
  draft.write("smoke/test.sh",
              io::render_text(kSmokeScript, {{"model", model}, {"name", report.name}, {"profile", profile}}));
}

}  // namespace assay::package
