#pragma once

#include "worker/engines/ort/native/ort_api.h"

namespace assay::worker {

// A provider that is a library of its own, registered with an environment.
class OrtPlugin {
 public:
  // Takes the library's first device of that provider, or of any if `provider` is empty. The libraries in `preload`
  // are loaded first.
  OrtPlugin(const Ort& ort, OrtEnv* env, std::string path, const std::string& provider,
            const std::vector<std::string>& preload);

  // "QNNExecutionProvider"
  [[nodiscard]] const std::string& name() const { return name_; }

  // Whether software on the CPU stands in for its device.
  [[nodiscard]] bool is_emulated() const;

  void append_to(OrtSessionOptions* session, Options options) const;
  void describe(wire::Message& reply) const;

 private:
  const Ort& ort_;
  OrtEnv* env_;
  std::string path_, name_, version_, hardware_;
  const void* device_ = nullptr;  // an OrtEpDevice, which older headers lack
  bool is_on_cpu_ = false;
};

}  // namespace assay::worker
