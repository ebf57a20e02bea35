#pragma once

#include <future>

#include "assay/bench/measure.h"
#include "assay/serve/metrics.h"
#include "assay/serve/model_files.h"
#include "assay/serve/options.h"
#include "assay/serve/queue.h"

namespace assay::serve {

// One engine with the model, on a thread of its own. It takes jobs from the queue, and outlives its workers.
class Instance {
 public:
  // What the instances of a model share.
  struct Shared {
    std::string name;
    ModelFiles files;  // They are read before the model is, so that no change falls between the two.
    bench::Setup setup;
    bench::Plan plan;
    Log log;
    Metrics metrics;
    Queue queue;  // Its thread counts the jobs that it fails, so it must end before the metrics.
    std::atomic<int64_t> most_rows = 1;
  };

  using Inspection = std::function<void(const bench::Started&, engines::Session&)>;

  // Returns when the model is loaded and has been inspected, and throws if that fails.
  Instance(Shared& shared, const Inspection& inspect);

 private:
  void work(const std::stop_token& stop);
  void start();
  void restart(const std::stop_token& stop);
  void sit_out_pause(const std::stop_token& stop);
  void lose(const Error& error);
  bool has_same_files();
  void run(std::span<const Job> batch, const std::stop_token& stop, bool is_retry);
  bool try_to_run(std::span<const Job> batch);

  Shared& shared_;
  ModelFiles files_;  // that the worker was started on
  std::optional<bench::Started> started_;
  std::unique_ptr<engines::Session> session_;
  double pause_ = 0;  // after the last start, if that failed
  std::promise<void> first_start_;
  std::jthread thread_;
};

}  // namespace assay::serve
