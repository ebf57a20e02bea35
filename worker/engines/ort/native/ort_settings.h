#pragma once

#include <string>
#include <vector>

#include "worker/engines/ort/native/ort_plugin.h"

namespace assay::worker {

// The user's options for ONNX Runtime. What is not given stays at the engine's default.
class OrtSettings {
 public:
  // Throws for an option that is unknown or malformed, and for a provider that the library lacks.
  OrtSettings(const Ort& ort, OrtEnv* env, Options options);

  // The same with some options changed.
  [[nodiscard]] OrtSettings with(const Options& options) const;

  [[nodiscard]] OrtOwner<OrtSessionOptions> session_options() const;

  // The value of the option `disable`.
  [[nodiscard]] const std::string& disabled() const { return disabled_; }

  // "CPU", "CUDA"
  [[nodiscard]] const std::string& provider() const { return provider_; }
  [[nodiscard]] const std::vector<std::string>& available_providers() const { return available_; }
  [[nodiscard]] bool wants_cpu() const { return provider_ == "CPU"; }

  [[nodiscard]] bool has_provider_option(const std::string& key) const { return provider_options_.count(key) > 0; }

  // Null for a provider that the library has itself.
  [[nodiscard]] const OrtPlugin* plugin() const { return plugin_.get(); }

  // The provider that gets the nodes which the first one leaves, before the CPU does. Most have none.
  [[nodiscard]] std::string second_provider() const { return provider_ == "Tensorrt" ? "CUDA" : ""; }

  // What the provider and its options say that float32 is computed in.
  [[nodiscard]] std::string precision() const;

  // Whether its arena is to grow by no more than is asked for. On the CPU that is a setting of the whole process.
  [[nodiscard]] bool has_exact_arena() const { return arena_ == "exact"; }

 private:
  void pin_threads(OrtSessionOptions* options) const;
  void set(const std::string& key, const std::string& value);
  void register_plugin(OrtEnv* env, Options& options);
  void append_provider(OrtSessionOptions* options, const std::string& provider, const Options& given) const;

  const Ort& ort_;
  std::vector<std::string> available_;
  std::string provider_ = "CPU";
  std::shared_ptr<const OrtPlugin> plugin_;
  std::string disabled_;
  std::vector<std::string> extensions_;
  Options provider_options_;
  Options config_;
  int threads_ = 0;
  std::string arena_ = "on";
  bool is_pinned_ = false;
  GraphOptimizationLevel level_ = ORT_ENABLE_ALL;
};

}  // namespace assay::worker
