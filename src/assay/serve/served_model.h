#pragma once

#include <list>

#include "assay/independence/proof.h"
#include "assay/net/server.h"
#include "assay/serve/shadow.h"
#include "assay/serve/signature.h"

namespace assay::serve {

// How a model is served.
struct Summary {
  std::string name;
  Path path;
  std::string spec;
  engines::Info engine;
  int64_t instances = 1;
  int64_t max_batch = 1;
  std::string why_unbatched;
  std::vector<Finding> findings;
};

// A model with its queue and its instances.
class ServedModel {
 public:
  // Blocks until all the instances are ready.
  ServedModel(const std::string& name, const Path& path, const Options& options, const Log& log);

  [[nodiscard]] const Summary& summary() const { return summary_; }
  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] MetricsSnapshot snapshot() const {
    return {summary_.name, shared_.metrics.counts(), shared_.queue.size()};
  }

  // Calls `respond` once, now or from another thread.
  void infer(net::Request request, const net::Respond& respond, Shadow& shadow);

  // No job runs after this returns.
  void stop() { instances_.clear(); }

 private:
  Instance::Shared shared_;
  Signature signature_;
  Summary summary_;
  independence::Proof proof_;
  std::string precision_;  // as options of an engine
  std::list<Instance> instances_;
};

}  // namespace assay::serve
