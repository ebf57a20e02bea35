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

  using Inspection = std::function<void(const bench::StartedEngine&, engines::Session&)>;

  // Blocks until the model is loaded and `inspect` has run on it. Throws if either fails.
  Instance(Shared& shared, const Inspection& inspect);

 private:
  void work(const std::stop_token& stop);
  void start();
  void restart(const std::stop_token& stop);
  void wait_out_backoff(const std::stop_token& stop);
  void drop_worker(const Error& error);
  bool has_same_files();
  void run(std::span<const Job> batch, const std::stop_token& stop, bool is_retry);
  bool try_to_run(std::span<const Job> batch);

  Shared& shared_;
  ModelFiles files_;  // as they were when the worker started
  std::optional<bench::StartedEngine> started_;
  std::unique_ptr<engines::Session> session_;
  double backoff_seconds_ = 0;  // 0 unless the last start failed
  std::promise<void> first_start_;
  std::jthread thread_;
};

}  // namespace assay::serve
