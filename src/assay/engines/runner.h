#pragma once

#include <atomic>
#include <expected>
#include <functional>
#include <map>
#include <mutex>

#include "assay/engines/engine.h"

namespace assay::engines {

// What a runner may use. Memory is in bytes.
struct Budgets {
  static constexpr size_t kUsualCutOut = size_t{64} << 20;

  size_t cut_out = kUsualCutOut;  // the weights and tensors of one cut-out that is tapped
  size_t taps = 0;                // the taps that are fetched ahead, or kept to be read again
  size_t sessions = 0;            // the cut-outs that stay loaded for the next sample
  size_t restarts = 0;            // how often the engine is started anew after a crash or a hang
};

// A crash, a hang or a refusal, with all that it takes to meet it again.
struct FailedRun {
  EngineFailure failure;
  Model model;
  TensorMap feeds;

  // The worker has ended then, and the next run needs another.
  [[nodiscard]] bool is_fatal() const { return failure.kind() != EngineFailure::Kind::kRefusal; }
};

struct RunOutputs {
  std::vector<Tensor> tensors;         // the graph's outputs, in order
  TensorMap shown;                     // in place of those, if inner tensors were asked for
  std::set<std::string> nodes_on_cpu;  // by label
  std::vector<Finding> findings;       // on what the engine did with the model
};

using RunResult = std::expected<RunOutputs, FailedRun>;

// Owns an engine's workers, its sessions and the taps that are kept. Several threads may run models at once.
class Runner {
 public:
  using Opener = std::function<std::shared_ptr<Engine>()>;

  struct Request {
    Variant variant;
    std::vector<std::string> inner;  // the tensors to show, of an engine that shows them in place
    bool is_aside = false;           // in the second worker, if the engine can have one
    bool is_tapped = false;          // Each tensor of the model is an output.
    bool is_tentative = false;       // A crash on it is not kept for take_fatal_failure().
    bool stays_loaded = false;       // beyond the budget, until it is run without this
  };

  // Throws an EngineFailure if the engine cannot be had.
  Runner(Opener open, const Budgets& budgets);
  ~Runner();

  [[nodiscard]] const Info& info() const { return info_; }
  [[nodiscard]] const Budgets& budgets() const { return budgets_; }
  [[nodiscard]] bool can_run_aside() const { return can_run_aside_; }

  RunResult run(const Model& model, const TensorMap& feeds, const Request& request);
  RunResult run(const Model& model, const TensorMap& feeds) { return run(model, feeds, {}); }

  // Loads the model anew, and runs that one session on each of the feeds in turn until `goes_on` says no more.
  using GoesOn = std::function<bool(size_t run, std::vector<Tensor> outputs)>;
  std::expected<void, FailedRun> run_in_turn(const Model& model,
                                             const std::function<const TensorMap&(size_t)>& feeds_of,
                                             const GoesOn& goes_on, const Variant& variant = {});

  // As Engine::variants_of().
  std::expected<std::vector<Variant>, FailedRun> variants_of(const Variant& variant, const Model& model,
                                                             bool lists_all = false);

  // The engine that ran last, for what it has to tell about that.
  [[nodiscard]] std::shared_ptr<Engine> last_engine() const;

  // The crash or hang after which there was no restart left. Each later run gives it at once.
  [[nodiscard]] std::optional<FailedRun> final_failure() const;

  // The first crash or hang since the last call.
  std::optional<FailedRun> take_fatal_failure();

  // While this is off, each run within the budget of sessions gets a fresh one.
  void reuse_sessions(bool reuses) { reuses_sessions_ = reuses; }
  // How many runs were on such a session that had run before.
  [[nodiscard]] size_t reuses() const { return reuses_; }

  // Taps are kept while they fit the budget, so that the search for a fault need not fetch them again.
  void forget_taps();
  void keep_tap(const std::string& name, const Tensor& tap);
  // Null unless all since forget_taps() were kept.
  [[nodiscard]] const TensorMap* kept_taps() const { return tap_bytes_ <= budgets_.taps ? &taps_ : nullptr; }

 private:
  // A session must not outlive its engine, and another thread may replace that at any time.
  struct Loaded {
    std::shared_ptr<Engine> engine;
    std::unique_ptr<Session> session;
  };

  struct Kept {
    std::shared_ptr<Loaded> loaded;
    size_t bytes = 0;  // 0 if it is beyond the budget
  };

  std::shared_ptr<Engine> running_engine();
  // Loads the model first, if `loaded` is null.
  RunResult run_on(std::shared_ptr<Loaded> loaded, const std::string& key, const Model& model, const TensorMap& feeds,
                   const Request& request);
  Kept take_kept(const std::string& key);
  void keep(const std::string& key, Kept kept, bool is_beyond_budget);
  FailedRun failed(const std::shared_ptr<Engine>& engine, FailedRun run, bool is_tentative = false);

  Opener open_;
  Budgets budgets_;
  mutable std::mutex mutex_;
  std::shared_ptr<Engine> engine_;
  std::optional<FailedRun> ended_by_;  // if a worker of that engine has ended
  std::optional<FailedRun> first_fatal_;
  size_t restarts_ = 0;
  Info info_;
  bool can_run_aside_;

  std::map<std::string, Kept> sessions_;
  size_t session_bytes_ = 0;
  std::atomic<bool> reuses_sessions_ = true;
  std::atomic<size_t> reuses_ = 0;

  TensorMap taps_;
  size_t tap_bytes_ = 0;
};

}  // namespace assay::engines
