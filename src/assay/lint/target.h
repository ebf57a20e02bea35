#pragma once

#include <memory>

#include "assay/lint/table.h"

namespace assay::lint {

class Check;

// An engine that a model is meant for: `tensorrt:8.6`, `openvino`, or an engine with options, as in `ort:lib=PATH`.
struct Target {
  std::string spec_string;
  engines::Spec spec;
  std::string name;     // the engine's
  std::string product;  // "TensorRT for RTX"
  std::string version;  // as asked for, or as installed, or else the table's newest
  const engines::OperatorSupport* support = nullptr;
  const Table* table = nullptr;
  size_t index = 0;                         // of the table's release that stands for that version
  std::shared_ptr<engines::Engine> engine;  // if that version is installed

  // Throws an EngineFailure if an engine with options cannot be had.
  static Target find(const std::string& spec_string);

  [[nodiscard]] const Table::Release& release() const { return table->releases[index]; }
  // Whether the table has that very version.
  [[nodiscard]] bool is_listed() const {
    return product != table->title || numbers_in(release().version) == numbers_in(version);
  }
  [[nodiscard]] engines::Version numbers() const { return numbers_in(version).value_or(engines::Version()); }
  [[nodiscard]] bool only_builds() const { return engine && !engine->info().why_nothing_runs.empty(); }
  // As --engine takes it, which is without a version.
  [[nodiscard]] std::string engine_spec() const { return spec.options.empty() ? name : spec_string; }
  // "TensorRT 8.6"
  [[nodiscard]] std::string title() const { return text("{} {}", product, version); }
  // Whether the table says that it takes the node, in its type and form.
  [[nodiscard]] bool takes(const engines::NodeFacts& facts) const;
  // Where the answers come from: the installed engine, or a table.
  [[nodiscard]] std::string source() const;
};

void check_target(Check& c, const Target& target);

}  // namespace assay::lint
